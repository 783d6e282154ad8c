#include "quant/channel_groups.h"

#include "dialects/npu/shuffles.h"
#include "quant/encodings.h"
#include "quant/measures.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

DenseSet<Operation *> sharingWeights(func::FuncOp function) {
  DenseMap<const void *, SmallVector<Operation *>> readers;
  for (ConvOp conv : function.getOps<ConvOp>()) {
    auto constant = conv.getWeights().getDefiningOp<ConstantOp>();
    if (isa<DenseResourceElementsAttr>(constant.getValue()))
      readers[constantOf(constant).data()].push_back(conv);
  }
  DenseSet<Operation *> sharing;
  for (const auto &[weights, convs] : readers)
    if (convs.size() > 1)
      sharing.insert_range(convs);
  return sharing;
}

/// Whether all that it computes comes from one tensor, as when that is padded.
static bool joinsOneTensor(ConcatOp concat) {
  auto computed = llvm::make_filter_range(
      concat.getParts(), [](Value part) { return !part.getDefiningOp<ConstantOp>(); });
  return llvm::all_equal(llvm::map_to_vector(computed, originOf));
}

DenseMap<Value, Freedom> freedomsOf(func::FuncOp function) {
  DenseSet<Operation *> sharing = sharingWeights(function);
  DenseMap<Value, Freedom> freedoms;
  auto leftBy = [&](Value value, Operation *user) {
    if (std::optional<Shuffle> shuffle = Shuffle::around(user))
      return freedoms.at(shuffle->result);
    if (onlyPicks(user))
      return sourceChannels(user) ? freedoms.at(user->getResult(0)) : Freedom::Nothing;
    if (auto concat = dyn_cast<ConcatOp>(user); concat && joinsOneTensor(concat))
      return freedoms.at(concat);
    // A command has one zero point for each factor.
    if (auto binary = dyn_cast<BinaryOp>(user))
      return binary.getCombine() == Combine::Mul ? Freedom::Scales : Freedom::Nothing;
    bool mixes = isa<MatMulOp, SelectOp, FilterOp, KernelOp>(user) || sharing.contains(user) ||
                 (isa<ReduceOp>(user) && channelsOf(user->getResult(0)) < channelsOf(value));
    return mixes ? Freedom::Nothing : Freedom::ScalesAndZeros;
  };
  SmallVector<Value> values = valuesOf(function);
  for (Value value : llvm::reverse(values)) {
    bool isOne =
        channelsOf(value) == 1 || isa_and_present<SelectOp, KernelOp>(value.getDefiningOp());
    Freedom freedom = isOne ? Freedom::Nothing : Freedom::ScalesAndZeros;
    for (Operation *user : value.getUsers())
      freedom = std::min(freedom, leftBy(value, user));
    freedoms[value] = freedom;
  }
  return freedoms;
}

namespace {

bool isMeasured(Value value) { return static_cast<bool>(measureOf(value, measure::kLow)); }

/// Numbers the channels of all values that choose an encoding, and joins those that must share one.
class Grouping {
public:
  explicit Grouping(func::FuncOp function) : freedoms_(freedomsOf(function)) {
    for (Value value : valuesOf(function)) {
      if (choosesEncoding(value))
        add(value);
      else if (onlyPicks(value.getDefiningOp()) && channels_.contains(originOf(value)))
        follow(value);
    }
    slots_.compress();
    groups_.compress();
  }

  std::vector<ChannelGroup> groups(func::FuncOp function) const {
    std::vector<ChannelGroup> groups(groups_.getNumClasses());
    std::vector<int64_t> local(slots_.getNumClasses(), -1);
    auto slotsOf = [&](Value value, ChannelGroup &group) {
      std::vector<int64_t> slots;
      for (unsigned channel : channels_.at(value)) {
        int64_t &slot = local[slots_[channel]];
        slot = slot < 0 ? group.slots++ : slot;
        slots.push_back(slot);
      }
      return slots;
    };
    for (const auto &[value, chooser] : choosers_) {
      ChannelGroup &group = groups[groups_[chooser.number]];
      group.members.push_back({value, slotsOf(value, group), chooser.rounds});
      group.bits = std::max(group.bits, bitsOf(value));
      group.isFree = isMeasured(value);
      group.sharesZero |= freedoms_.at(value) == Freedom::Scales;
    }
    for (ConvOp conv : function.getOps<ConvOp>())
      if (const auto *origin = choosers_.find(originOf(conv.getInput()));
          origin != choosers_.end()) {
        ChannelGroup &group = groups[groups_[origin->second.number]];
        group.readers.push_back({conv, slotsOf(conv.getInput(), group)});
      }
    return groups;
  }

private:
  struct Chooser {
    unsigned number;
    std::vector<bool> rounds;
  };

  void add(Value value) {
    bool isOne = isMeasured(value) && freedoms_.at(value) == Freedom::Nothing;
    std::vector<unsigned> &channels = channels_[value];
    for (int64_t c = 0; c < channelsOf(value); ++c)
      channels.push_back(isOne && c > 0 ? channels[0] : count_++);
    slots_.grow(count_);
    auto number = static_cast<unsigned>(choosers_.size());
    groups_.grow(number + 1);
    choosers_[value] = {number, std::vector<bool>(channels.size(), true)};
    if (auto concat = value.getDefiningOp<ConcatOp>(); concat && isMeasured(value))
      tieParts(concat);
  }

  void follow(Value value) {
    auto [source, picked] = channelSourceOf(value);
    std::vector<unsigned> channels;
    for (int64_t channel : picked.value_or(Dims(channelsOf(value), 0)))
      channels.push_back(channels_.at(source)[channel]);
    channels_[value] = std::move(channels);
  }

  /// A part that others read too is tied only if that leaves each of its channels its own range.
  bool canTie(Value part, ConcatOp concat) const {
    Value origin = originOf(part);
    if (!choosers_.contains(origin) || !isMeasured(origin) || bitsOf(origin) > bitsOf(concat))
      return false;
    bool isSole = part.hasOneUse();
    for (Value value = part; value != origin;) {
      value = value.getDefiningOp()->getOperand(0);
      isSole = isSole && value.hasOneUse();
    }
    bool keepsRanges = joinsOneTensor(concat) || (freedoms_.at(concat) != Freedom::Nothing &&
                                                  concat.getAxis() + 1 == shapeOf(concat).size());
    return isSole || (bitsOf(origin) == bitsOf(concat) && keepsRanges);
  }

  void tieParts(ConcatOp concat) {
    Chooser &whole = choosers_[concat];
    whole.rounds.assign(whole.rounds.size(), false);
    for (auto [part, box] : llvm::zip(concat.getParts(), concat.getBoxes())) {
      if (!canTie(part, concat)) {
        std::fill_n(whole.rounds.begin() + box.origin.back(), channelsOf(part), true);
        continue;
      }
      groups_.join(whole.number, choosers_[originOf(part)].number);
      for (auto [own, joined] :
           llvm::zip(channels_.at(part), llvm::drop_begin(channels_.at(concat), box.origin.back())))
        slots_.join(own, joined);
    }
  }

  DenseMap<Value, Freedom> freedoms_;
  llvm::MapVector<Value, Chooser> choosers_;
  DenseMap<Value, std::vector<unsigned>> channels_;
  unsigned count_ = 0;
  llvm::IntEqClasses slots_;
  llvm::IntEqClasses groups_;
};

} // namespace

std::vector<ChannelGroup> channelGroupsOf(func::FuncOp function) {
  return Grouping(function).groups(function);
}

} // namespace dx
