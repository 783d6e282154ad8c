// Folds channel shuffles into weights.
//
// A *gather* is a chain of concatenations and views that only picks channels, pixel by pixel. The
// tensors that it picks from are its *sources*, and an operand of any other op is a *sink*. A *run*
// is some neighbouring channels of a sink that are neighbours in one source too.
//
// 1. Trace each gather to its sources.
// 2. Backwards, rank each source's channels by the sinks that they reach.
// 3. Forwards, sort each convolution's outputs by rank, and each sink's channels into few runs.
// 4. Where that leaves fewer runs, permute the weights and make each sink a concatenation of
// slices.
#include "frontend/passes.h"
#include "frontend/rewriting.h"

#include "dialects/diagnostics.h"

#include "llvm/ADT/IntEqClasses.h"

#include <map>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_ORDERCHANNELS
#include "frontend/passes.h.inc"

namespace {

/// Each run is a command, and more would cost as much as a transpose.
constexpr int64_t kMostRuns = 32;
/// Longer rows are not channels, and would be slow to trace.
constexpr int64_t kMostChannels = 1 << 14;

struct Pick {
  unsigned source;
  int64_t channel;

  bool operator==(const Pick &) const = default;
};

/// What each pixel of a value holds. That may take up several of its last axes.
struct Gather {
  std::vector<Pick> picks;
  Location location;
  /// Whether a view in the chain reorders channels, or skips between them.
  bool shuffles = false;
};

struct Source {
  Value value;
  /// For each channel, the sinks that it reaches, and the block that it must be in there.
  std::vector<std::vector<std::pair<size_t, int64_t>>> reaches;
  /// Whether something reads it whole, in the order that it has.
  bool isFrozen = false;
  /// The old channel at each new place, and the inverse.
  Dims order;
  Dims places;
};

/// What an op does with the order of its first operand's channels.
enum class Role : uint8_t { Needs, Absorbs, PassesOn };

struct Sink {
  OpOperand *operand;
  Role role;
  /// For each channel, a block. Blocks must stay in order, and within one any order will do.
  Dims blocks;
  /// The old channel at each new place, and where that now lies.
  Dims order;
  std::vector<Pick> picks;
  bool changes = false;
};

SmallVector<ArrayRef<Pick>> runsOf(ArrayRef<Pick> picks) {
  SmallVector<ArrayRef<Pick>> runs;
  while (!picks.empty()) {
    int64_t length = 1;
    while (length < std::ssize(picks) &&
           picks[length] == Pick{picks[0].source, picks[0].channel + length})
      ++length;
    runs.push_back(picks.take_front(length));
    picks = picks.drop_front(length);
  }
  return runs;
}

/// How many of the first axes count `pixels`, if some do.
std::optional<size_t> pixelAxesOf(DimsRef shape, int64_t pixels) {
  for (size_t axes = 0; axes <= shape.size(); ++axes)
    if (product(shape.take_front(axes)) == pixels)
      return axes;
  return std::nullopt;
}

/// Which of a pixel's `channels` the view takes, if it leaves every pixel in its place.
std::optional<Dims> channelsTakenBy(ViewOp op, int64_t channels) {
  DimsRef input = shapeOf(op->getOperand(0));
  DimsRef shape = shapeOf(op->getResult(0));
  int64_t pixels = product(input) / channels;
  std::optional<size_t> axes = pixelAxesOf(shape, pixels);
  if (!axes || isa<BroadcastOp>(op))
    return std::nullopt;
  auto [layout, offset] = op.view(Layout::rowMajor(input)).value();
  Dims strides = layout.strides();
  Layout rows(shape.take_front(*axes), DimsRef(strides).take_front(*axes));
  Layout row(shape.drop_front(*axes), DimsRef(strides).drop_front(*axes));
  if (offset + row.cosize() > channels ||
      (pixels > 1 && reshaped(rows, pixels) != Layout(pixels, channels)))
    return std::nullopt;
  Dims taken;
  Dims index(row.rank(), 0);
  do
    taken.push_back(offset + row.offsetOf(index));
  while (nextIndex(index, row.shape()));
  return taken;
}

template <class Key>
Dims orderBy(size_t count, Key key) {
  Dims order = identityOrder(count);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

/// Has a convolution read its inputs, and write its outputs, in new orders that keep its groups.
void permuteWeights(ConvOp conv, DimsRef inputs, DimsRef outputs) {
  Tensor old = constantOf(conv.getWeights());
  Tensor weights(DType::F32, old.shape());
  int64_t width = old.channels();
  int64_t depth = old.size() / old.size(0);
  float *next = weights.data<float>();
  for (int64_t output : outputs) {
    DimsRef group = inputs.slice(output / (old.size(0) / conv.getGroups()) * width, width);
    for (int64_t tap = 0; tap < depth; tap += width)
      for (int64_t input : group)
        *next++ = old.data<float>()[output * depth + tap + input % width];
  }
  OpBuilder builder(conv);
  conv.getWeightsMutable().assign(GraphBuilder(builder, conv.getLoc()).constant(weights));
}

void permuteStage(PointwiseOp op, DimsRef order) {
  auto moved = [&](ArrayRef<float> list) {
    return llvm::map_to_vector(order, [&](int64_t channel) { return list[channel]; });
  };
  if (op.getScale().size() > 1)
    op.setScale(moved(op.getScale()));
  if (op.getBias().size() > 1)
    op.setBias(moved(op.getBias()));
}

class ChannelOrder {
public:
  explicit ChannelOrder(func::FuncOp function) : body_(function.front()) {}

  void improve() {
    for (Value value : valuesOf(cast<func::FuncOp>(body_.getParentOp())))
      trace(value);
    if (llvm::none_of(gathers_, [](const auto &entry) { return entry.second.shuffles; }))
      return;
    for (ConvOp conv : body_.getOps<ConvOp>())
      ++readers_[identityOf(conv.getWeights())];
    for (Operation &op : llvm::reverse(body_))
      if (op.getNumResults() != 1 || !isGather(op.getResult(0)))
        addSinks(&op);
    std::ranges::reverse(sinks_);
    regions_.grow(sources_.size());
    for (Sink &sink : sinks_)
      plan(sink);
    applyWhereItPays();
  }

private:
  static const void *identityOf(Value weights) {
    ElementsAttr value = weights.getDefiningOp<ConstantOp>().getValue();
    return isa<DenseResourceElementsAttr>(value) ? constantOf(weights).data()
                                                 : weights.getAsOpaquePointer();
  }

  const Gather *gatherOf(Value value) const {
    auto found = gathers_.find(value);
    return found == gathers_.end() ? nullptr : &found->second;
  }
  Source *sourceOf(Value value) {
    const Gather *gather = gatherOf(value);
    Source *first = gather ? &sources_[gather->picks[0].source] : nullptr;
    return first && first->value == value ? first : nullptr;
  }
  bool isGather(Value value) { return gatherOf(value) && !sourceOf(value); }

  void trace(Value value) {
    std::optional<Gather> gather;
    if (auto stage = value.getDefiningOp<PointwiseOp>())
      gather = traceRounding(stage);
    else if (auto view = value.getDefiningOp<ViewOp>(); view && !isPinned(value))
      gather = traceView(view);
    else if (auto concat = value.getDefiningOp<ConcatOp>(); concat && !isPinned(value))
      gather = traceConcat(concat);
    if (!gather && channelsOf(value) <= kMostChannels) {
      gather = {.location = value.getLoc()};
      Dims order = identityOrder(channelsOf(value));
      for (int64_t channel : order)
        gather->picks.push_back({static_cast<unsigned>(sources_.size()), channel});
      sources_.push_back({.value = value, .order = order, .places = order});
    }
    if (gather)
      gathers_.try_emplace(value, std::move(*gather));
  }

  /// A quantized model may round after each view, to the encoding that the values have already.
  std::optional<Gather> traceRounding(PointwiseOp op) const {
    const Gather *input = gatherOf(op.getInput());
    std::optional<Encoding> encoding = fixedEncodingOf(op);
    if (!input || !encoding || !encoding->isUniform() || !Stage::of(op).changesNothing())
      return std::nullopt;
    for (ArrayRef<Pick> run : runsOf(input->picks))
      if (auto own = fixedEncodingOf(sources_[run[0].source].value);
          !own || !own->matches(*encoding))
        return std::nullopt;
    return *input;
  }

  std::optional<Gather> traceView(ViewOp op) const {
    const Gather *input = gatherOf(op->getOperand(0));
    std::optional<Dims> taken =
        input ? channelsTakenBy(op, std::ssize(input->picks)) : std::nullopt;
    if (!taken)
      return std::nullopt;
    bool isWhole = op->getOperand(0) == sources_[input->picks[0].source].value;
    Gather gather{.location = isWhole
                                  ? op.getLoc()
                                  : FusedLoc::get(op.getContext(), {input->location, op.getLoc()}),
                  .shuffles = input->shuffles};
    for (auto [place, channel] : llvm::enumerate(*taken)) {
      gather.picks.push_back(input->picks[channel]);
      gather.shuffles |= std::cmp_not_equal(channel - taken->front(), place);
    }
    return gather;
  }

  std::optional<Gather> traceConcat(ConcatOp op) const {
    Gather gather{.location = op.getLoc()};
    for (Value part : op.getParts()) {
      const Gather *own = gatherOf(part);
      if (!own || std::ssize(own->picks) != product(shapeOf(part).drop_front(op.getAxis())))
        return std::nullopt;
      llvm::append_range(gather.picks, own->picks);
      gather.shuffles |= own->shuffles;
    }
    return std::ssize(gather.picks) <= kMostChannels ? std::optional(gather) : std::nullopt;
  }

  /// Permuting weights that others read too would multiply the program's size.
  bool ownsWeights(ConvOp conv) const {
    return readers_.lookup(identityOf(conv.getWeights())) == 1;
  }

  Role roleOf(OpOperand &operand) {
    Operation *op = operand.getOwner();
    int64_t channels = channelsOf(operand.get());
    if (operand.getOperandNumber() != 0 || op->getNumResults() != 1 ||
        !sourceOf(op->getResult(0)) || std::ssize(gatherOf(operand.get())->picks) != channels)
      return Role::Needs;
    Value result = op->getResult(0);
    if (auto conv = dyn_cast<ConvOp>(op)) {
      bool isDepthwise = conv.getGroups() == channels && channelsOf(result) == channels;
      if (!ownsWeights(conv) || !isDepthwise)
        return ownsWeights(conv) ? Role::Absorbs : Role::Needs;
    } else if (!isa<PointwiseOp, PoolOp, ReduceOp, ResizeOp>(op) ||
               channelsOf(result) != channels) {
      return Role::Needs;
    }
    auto stage = dyn_cast<PointwiseOp>(op);
    std::optional<Encoding> encoding = fixedEncodingOf(result);
    bool isBound = (stage && stage.getAddend()) || (encoding && !encoding->isUniform()) ||
                   (rangeOf(result) && rangeOf(result).getLow().size() > 1);
    return isBound || sourceOf(result)->isFrozen ? Role::Needs : Role::PassesOn;
  }

  /// Equal for the channels that reach the same blocks of the same sinks.
  static Dims ranksOf(Source &source) {
    source.reaches.resize(source.order.size());
    Dims ranks(source.order.size());
    Dims order = orderBy(ranks.size(), [&](int64_t c) -> auto & { return source.reaches[c]; });
    for (auto [before, channel] : llvm::zip(order, llvm::drop_begin(order)))
      ranks[channel] = ranks[before] + (source.reaches[before] == source.reaches[channel] ? 0 : 1);
    return ranks;
  }

  void addSinks(Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      const Gather *gather = gatherOf(operand.get());
      if (!gather || (isa<ConvOp>(op) && operand.getOperandNumber() > 0))
        continue;
      Sink sink{&operand, roleOf(operand), identityOrder(gather->picks.size())};
      if (sink.role == Role::PassesOn)
        sink.blocks = ranksOf(*sourceOf(op->getResult(0)));
      else if (sink.role == Role::Absorbs)
        for (int64_t &block : sink.blocks)
          block /= channelsOf(cast<ConvOp>(op).getWeights());
      else if (Source *whole = sourceOf(operand.get()))
        whole->isFrozen = true;
      for (auto [pick, block] : llvm::zip(gather->picks, sink.blocks)) {
        Source &source = sources_[pick.source];
        source.reaches.resize(source.order.size());
        source.reaches[pick.channel].emplace_back(sinks_.size(), block);
      }
      sinks_.push_back(std::move(sink));
    }
  }

  unsigned regionOf(Value value) const {
    return regions_.findLeader(gatherOf(value)->picks[0].source);
  }

  /// Chooses the order of the sink, and that of its op's result. Its sources have theirs.
  void plan(Sink &sink) {
    Value value = sink.operand->get();
    ArrayRef<Pick> old = gatherOf(value)->picks;
    llvm::SmallDenseMap<unsigned, size_t> turns;
    for (Pick pick : old)
      if (turns.try_emplace(pick.source, turns.size()).second)
        regions_.join(old[0].source, pick.source);
    auto moved = [&](int64_t c) {
      return Pick{old[c].source, sources_[old[c].source].places[old[c].channel]};
    };
    // An op that passes an order on takes a whole source as it comes, as a stage must its sums.
    bool follows = sink.role == Role::PassesOn && sourceOf(value);
    sink.order = orderBy(old.size(), [&](int64_t c) {
      return std::tuple(follows ? 0 : sink.blocks[c], turns.at(old[c].source), moved(c).channel);
    });
    llvm::append_range(sink.picks, llvm::map_range(sink.order, moved));
    sink.changes = !llvm::is_sorted(sink.order) || ArrayRef(sink.picks) != old;
    if (sink.role == Role::Needs)
      return;

    Operation *op = sink.operand->getOwner();
    Source &result = *sourceOf(op->getResult(0));
    if (sink.role == Role::PassesOn) {
      result.order = sink.order;
      regions_.join(old[0].source, regionOf(result.value));
    } else if (!result.isFrozen) {
      Dims ranks = ranksOf(result);
      int64_t width = channelsOf(result.value) / cast<ConvOp>(op).getGroups();
      result.order =
          orderBy(ranks.size(), [&](int64_t c) { return std::pair(c / width, ranks[c]); });
    }
    result.places = inverseOrder(result.order);
  }

  /// A region is the sources and sinks whose orders depend on each other. It changes whole.
  std::vector<bool> regionsThatGain() const {
    struct Tally {
      bool shuffles = false;
      bool scatters = false;
      int64_t saved = 0;
    };
    std::vector<Tally> tallies(sources_.size());
    for (const Sink &sink : sinks_) {
      const Gather &old = *gatherOf(sink.operand->get());
      Tally &tally = tallies[regionOf(sink.operand->get())];
      int64_t runs = std::ssize(runsOf(sink.picks));
      tally.shuffles |= old.shuffles && sink.changes;
      tally.scatters |= runs > kMostRuns && sink.changes;
      tally.saved += std::ssize(runsOf(old.picks)) - runs;
    }
    std::vector<bool> gains;
    gains.reserve(tallies.size());
    for (const Tally &tally : tallies)
      gains.push_back(tally.shuffles && !tally.scatters && tally.saved > 0);
    return gains;
  }

  void applyWhereItPays() {
    std::vector<bool> gains = regionsThatGain();
    for (const Sink &sink : sinks_) {
      Operation *op = sink.operand->getOwner();
      bool moves = sink.changes && gains[regionOf(sink.operand->get())];
      if (moves)
        sink.operand->set(regather(sink));
      if (sink.role == Role::Needs)
        continue;
      Value result = op->getResult(0);
      Dims outputs =
          gains[regionOf(result)] ? sourceOf(result)->order : identityOrder(channelsOf(result));
      Dims inputs = moves ? sink.order : identityOrder(sink.order.size());
      if (llvm::is_sorted(inputs) && llvm::is_sorted(outputs))
        continue;
      if (auto conv = dyn_cast<ConvOp>(op))
        permuteWeights(conv, inputs, outputs);
      else if (auto stage = dyn_cast<PointwiseOp>(op))
        permuteStage(stage, outputs);
    }
  }

  /// The sink's channels in their new order. Sinks that agree on it share the result.
  Value regather(const Sink &sink) {
    Value old = sink.operand->get();
    Value &result = regathered_[{old.getAsOpaquePointer(), sink.order}];
    if (result)
      return result;
    OpBuilder before(sink.operand->getOwner());
    GraphBuilder builder(before, gatherOf(old)->location);
    Dims shape(shapeOf(sources_[sink.picks[0].source].value));
    shape.resize(std::max<size_t>(shape.size(), 1), 1);
    size_t axis = shape.size() - 1;
    SmallVector<Value> parts;
    for (ArrayRef<Pick> run : runsOf(sink.picks)) {
      Value source = sources_[run[0].source].value;
      source = builder.reshape(source, replaced(shape, axis, channelsOf(source)));
      parts.push_back(builder.slice(source, axis, run[0].channel, std::ssize(run)));
    }
    return result = builder.reshape(builder.concat(parts, axis), shapeOf(old));
  }

  Block &body_;
  DenseMap<Value, Gather> gathers_;
  std::vector<Source> sources_;
  std::vector<Sink> sinks_;
  DenseMap<const void *, int> readers_;
  llvm::IntEqClasses regions_;
  std::map<std::pair<const void *, Dims>, Value> regathered_;
};

struct OrderChannels : impl::OrderChannelsBase<OrderChannels> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(reportingErrors(function, [&] { ChannelOrder(function).improve(); })) ||
        failed(rewriteGreedily(function, RewritePatternSet(&getContext()))))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
