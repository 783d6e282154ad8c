#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/passes.h"
#include "quant/table.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_SPLITTABLES
#include "quant/passes.h.inc"

namespace {

/// One table follows 1 / x to about 0.02% over this ratio of arguments.
constexpr double kRatio = 16;
/// On each side of zero. Beyond that, the argument itself has too few bits.
constexpr int kMostTables = 5;
/// In use, arguments come nearer to zero than on the samples, as a variance does on a flat image.
constexpr double kNearer = 4096;
constexpr double kRelativeError = 5e-4;

class Splitter {
public:
  Splitter(PointwiseOp op, Range arguments) : op_(op), function_(Stage::of(op).wholeFunction()) {
    auto [low, high] = arguments;
    if (bitsOf(op) == 32 && !fixedEncodingOf(op) && low >= 0)
      makeRoomFor(function_(static_cast<float>(low / kNearer)));
    Encoding output = annotatedEncoding(op);
    limits_ = extremesOf(output);
    double margin = output.storage == DType::I32 ? 1.0 / kHeadroom : 1.0625;
    limits_ = {limits_.low * margin, limits_.high * margin};
    tolerance_ = output.scale(0) / 2;
    limited_ = clamp(function_, limits_.low, limits_.high);

    if (high > 0)
      addCuts(std::max(low, 0.0) / kNearer, high * kHeadroom);
    if (low < 0)
      addCuts(std::min(high, 0.0) / kNearer, low * kHeadroom);
    std::ranges::sort(cuts_, std::greater());
    cuts_.erase(llvm::unique(cuts_), cuts_.end());
  }

  void split() {
    if (!isNeeded_)
      return;
    OpBuilder builder(op_);
    GraphBuilder graph(builder, op_.getLoc());
    Value sum;
    for (auto [high, low] : llvm::zip(cuts_, llvm::drop_begin(cuts_))) {
      Formula share = limited_.of(clamp(Formula(), low, high));
      if (sum)
        graph.pin(sum, 32, {{limits_.low, limits_.high}});
      sum = graph.pointwise(
          op_.getInput(),
          {.function = sum ? share - limited_(high) : share, .addend = sum, .addAfter = true});
    }
    sum.getDefiningOp()->setDiscardableAttrs(op_->getDiscardableAttrDictionary());
    op_.replaceAllUsesWith(sum);
    op_.erase();
  }

private:
  /// An encoding of 32 bits holds some more than its range, and has bits to spare for the rest.
  void makeRoomFor(double result) {
    Range seen = knownRange(op_);
    double limit = 32 * seen.magnitude();
    double wanted = std::isnan(result) ? 0 : std::clamp(result / kHeadroom, -limit, limit);
    setRange(op_, std::min(seen.low, wanted), std::max(seen.high, wanted));
  }

  bool oneTableFollows(double from, double to) const {
    std::vector<float> values(2 * kTableKnots - 1);
    for (auto [i, value] : llvm::enumerate(values))
      value =
          static_cast<float>(std::lerp(from, to, static_cast<double>(i) / (2 * kTableKnots - 2)));
    limited_.apply(values);
    for (size_t i = 1; i < values.size(); i += 2)
      if (std::abs(values[i] - std::midpoint(values[i - 1], values[i + 1])) >
          std::max(tolerance_, kRelativeError * std::abs(values[i])))
        return false;
    return true;
  }

  /// Cuts the arguments on one side of zero, from the far end on.
  void addCuts(double near, double far) {
    if (std::isnan(function_(static_cast<float>(far / kHeadroom / 2))))
      return;
    auto [low, high] = changingDomain(function_, {std::min(near, far), std::max(near, far)},
                                      limits_, tolerance_ / 8);
    std::tie(near, far) = far > 0 ? std::pair(low, high) : std::pair(high, low);
    cuts_.insert(cuts_.end(), {static_cast<float>(near), static_cast<float>(far)});
    for (int tables = 1; tables < kMostTables && std::abs(far) > kRatio * std::abs(near) &&
                         !oneTableFollows(near, far);
         ++tables) {
      cuts_.push_back(static_cast<float>(far /= kRatio));
      isNeeded_ = true;
    }
  }

  PointwiseOp op_;
  Formula function_;
  /// The function, kept to results that can be stored, so that no share is infinite.
  Formula limited_;
  Range limits_;
  double tolerance_;
  std::vector<float> cuts_;
  bool isNeeded_ = false;
};

struct SplitTables : impl::SplitTablesBase<SplitTables> {
  void runOnOperation() override {
    auto splitAll = [&] {
      for (PointwiseOp op : llvm::to_vector(getOperation().getOps<PointwiseOp>())) {
        Value source = originOf(op.getInput());
        bool isTable = !op.getFunction().asClamp() && op.getFunction() != call("floor", Formula());
        if (isTable && bitsOf(source) == 32 && rangeOf(source) && op.isUniform() && !op.getAddend())
          atNode(op, [&] { Splitter(op, knownRange(source)).split(); });
      }
    };
    if (failed(reportingErrors(getOperation(), splitAll)))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
