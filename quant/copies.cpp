#include "quant/copies.h"

#include "dialects/diagnostics.h"
#include "quant/channel_groups.h"
#include "quant/encodings.h"
#include "quant/passes.h"
#include "quant/weights.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_COPYCHANNELS
#include "quant/passes.h.inc"

namespace {

constexpr llvm::StringLiteral kCopied = "npu.copied_channels";

/// The stage of a convolution, if a change in its bias moves most of its results by as much.
PointwiseOp shiftableStageOf(ConvOp conv) {
  auto stage = conv->hasOneUse() ? dyn_cast<PointwiseOp>(*conv->user_begin()) : nullptr;
  if (!stage || stage.getAddend() || fixedEncodingOf(stage) || bitsOf(stage) > 16)
    return nullptr;
  Formula function = stage.getFunction();
  return function.asClamp() || std::abs(function(17) - function(16) - 1) < 0.01 ? stage : nullptr;
}

std::optional<Chain> chainFrom(ConvOp conv, const DenseSet<Operation *> &sharing) {
  auto convAt = [&](Operation *op) {
    auto found = dyn_cast<ConvOp>(op);
    return found && found.getWeights().hasOneUse() && !sharing.contains(op) ? found : nullptr;
  };
  if (!convAt(conv) || conv.getGroups() > 1)
    return std::nullopt;
  Chain chain;
  while (PointwiseOp stage = shiftableStageOf(conv)) {
    chain.layers.emplace_back(conv, stage);
    chain.readers = llvm::map_to_vector<2>(stage->getUsers(), convAt);
    if (chain.readers.empty() || llvm::is_contained(chain.readers, ConvOp()))
      break;
    if (llvm::all_of(chain.readers, [](ConvOp reader) { return reader.getGroups() == 1; }))
      return chain;
    conv = chain.readers[0];
    if (chain.readers.size() > 1 || conv.getGroups() != channelsOf(stage) ||
        channelsOf(conv) != channelsOf(stage))
      break;
  }
  return std::nullopt;
}

/// Gives a chain its copies. They come after the model's own channels.
class Copier {
public:
  Copier(const Chain &chain, const Eigen::ArrayXd &counts)
      : chain_(chain), sources_(llvm::to_vector(llvm::seq(counts.size()))), ranks_(counts.size()) {
    for (auto [channel, count] : llvm::enumerate(counts)) {
      counts_.push_back(std::lround(count));
      for (int64_t rank = 1; rank < counts_.back(); ++rank) {
        sources_.push_back(static_cast<int64_t>(channel));
        ranks_.push_back(rank);
      }
    }
  }

  void run() const {
    auto convs = llvm::to_vector(llvm::make_first_range(chain_.layers));
    for (ConvOp conv : llvm::concat<const ConvOp>(convs, chain_.readers))
      countMacsAs(conv, conv.getMacs());
    for (auto [conv, stage] : chain_.layers)
      offsetCopies(stage);
    chain_.setChannels(std::ssize(sources_));
    for (auto [conv, stage] : chain_.layers) {
      repeatFilters(conv);
      repeatAnnotations(conv);
      repeatAnnotations(stage);
      stage->setAttr(kCopied, DenseI64ArrayAttr::get(stage.getContext(), sources_));
    }
    for (ConvOp reader : chain_.readers)
      shareWeights(reader);
  }

private:
  /// A list with one entry holds for all channels.
  template <class T>
  std::vector<T> repeated(ArrayRef<T> list) const {
    std::vector<T> result;
    for (int64_t source : sources_)
      result.push_back(list[list.size() == 1 ? 0 : source]);
    return result;
  }

  Tensor repeated(const Tensor &tensor, size_t axis) const {
    auto entry = [&](int64_t source) { return tensor.slice(axis, source, 1); };
    return concatenate(llvm::map_to_vector(sources_, entry), axis);
  }

  void offsetCopies(PointwiseOp op) const {
    Encoding encoding = annotatedEncoding(op);
    Stage stage = Stage::of(op);
    std::vector<float> biases = repeated<float>(stage.bias);
    for (auto [bias, source, rank] : llvm::zip(biases, sources_, ranks_)) {
      double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(counts_[source]);
      bias += static_cast<float>((share - 0.5) * encoding.scale(source));
    }
    op.setBias(biases);
    if (stage.scale.size() > 1)
      op.setScale(repeated<float>(stage.scale));
  }

  void repeatAnnotations(Value value) const {
    if (RangeAttr range = rangeOf(value); range && range.getLow().size() > 1)
      setRanges(value, repeated<float>(range.getLow()), repeated<float>(range.getHigh()));
    for (StringRef name : measure::kKept)
      if (Tensor list = measureOf(value, name))
        setMeasure(value, name, measure::isByChannel(name) ? repeated(list, 0) : Tensor());
    setMeasure(value, measure::kCopies, {});
  }

  static void setWeights(ConvOp conv, const Tensor &weights) {
    conv.getWeights().getDefiningOp<ConstantOp>().setValueAttr(
        attributeOf(conv.getContext(), weights));
  }

  void repeatFilters(ConvOp conv) const {
    setWeights(conv, repeated(constantOf(conv.getWeights()), 0));
    std::optional<Weights> weights = Weights::attachedTo(conv);
    if (!weights)
      return;
    weights->integers = repeated(weights->integers, 0);
    weights->encoding.scales = repeated<double>(weights->encoding.scales);
    weights->encoding.zeros = repeated<int32_t>(weights->encoding.zeros);
    if (conv != chain_.layers[0].first)
      weights->input = weights->input.pick(sources_);
    weights->attachTo(conv);
  }

  /// The shares of an integer add up to it exactly, so its rounding stays as it was chosen.
  void shareWeights(ConvOp reader) const {
    Weights weights = Weights::attachedTo(reader).value();
    Tensor reals = repeated(constantOf(reader.getWeights()), 3);
    Tensor integers = repeated(weights.integers, 3).cast(DType::I32);
    int32_t zero = weights.encoding.zero(0);
    for (int64_t i = 0; i < reals.size(); ++i) {
      int64_t channel = i % reals.channels();
      int64_t count = counts_[sources_[channel]];
      auto whole = static_cast<double>(integers.data<int32_t>()[i] - zero);
      auto upTo = [&](int64_t rank) {
        return std::lround(whole * static_cast<double>(rank) / static_cast<double>(count));
      };
      integers.data<int32_t>()[i] =
          static_cast<int32_t>(upTo(ranks_[channel] + 1) - upTo(ranks_[channel])) + zero;
      reals.data<float>()[i] /= static_cast<float>(count);
    }
    setWeights(reader, reals);
    weights.integers = integers.cast(weights.integers.type());
    weights.input = weights.input.pick(sources_);
    weights.attachTo(reader);
  }

  const Chain &chain_;
  /// For each of the model's channels.
  Dims counts_;
  /// For each channel that there will be: the model's channel, and which of its copies it is.
  Dims sources_;
  Dims ranks_;
};

void copyChannels(func::FuncOp function) {
  std::vector<Chain> chains = chainsOf(function);
  std::erase_if(chains, [](const Chain &chain) {
    return !measureOf(chain.first(), measure::kCopies) ||
           llvm::all_of(chain.layers, [](auto layer) { return bitsOf(layer.second) > 8; });
  });
  if (!chains.empty())
    reviseWeights(function, [](ConvOp, Weights &) {});
  for (const Chain &chain : chains)
    Copier(chain, channelMeasure(chain.first(), measure::kCopies)).run();
}

struct CopyChannels : impl::CopyChannelsBase<CopyChannels> {
  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { copyChannels(getOperation()); })))
      signalPassFailure();
  }
};

} // namespace

void Chain::setChannels(int64_t channels) const {
  auto resize = [&](Value value, size_t axis) {
    Dims shape(shapeOf(value));
    shape[axis] = channels;
    value.setType(cast<ShapedType>(value.getType()).clone(shape));
  };
  for (auto [conv, stage] : layers) {
    resize(conv.getWeights(), 0);
    resize(conv, 3);
    resize(stage, 3);
  }
  for (ConvOp reader : readers)
    resize(reader.getWeights(), 3);
}

std::vector<Chain> chainsOf(func::FuncOp function) {
  DenseSet<Operation *> sharing = sharingWeights(function);
  std::vector<Chain> chains;
  for (ConvOp conv : function.getOps<ConvOp>())
    if (std::optional<Chain> chain = chainFrom(conv, sharing))
      chains.push_back(*chain);
  return chains;
}

Dims copiedChannelsOf(Value value) {
  Operation *op = value.getDefiningOp();
  auto channels = op ? op->getAttrOfType<DenseI64ArrayAttr>(kCopied) : nullptr;
  return channels ? Dims(channels.asArrayRef()) : Dims();
}

} // namespace dx
