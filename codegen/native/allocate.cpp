#include "codegen/passes.h"
#include "codegen/schedule/allocation.h"
#include "codegen/schedule/nest.h"
#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"
#include "support/files.h"
#include "support/text.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_ALLOCATE
#include "codegen/passes.h.inc"

namespace {

/// Buffers that need one address, and their joint lifetime.
struct Tenancy {
  SmallVector<atom::AllocOp, 1> buffers;
  Lifetime lifetime;
};

atom::AllocOp bufferOf(Value operand) {
  auto view = operand.getDefiningOp<atom::ViewOp>();
  return view ? view.getBuffer().getDefiningOp<atom::AllocOp>() : nullptr;
}

/// The buffers that a load into several cores ties together.
llvm::EquivalenceClasses<Operation *> tiesOf(func::FuncOp function) {
  llvm::EquivalenceClasses<Operation *> ties;
  for (auto dma : function.getOps<atom::DmaOp>())
    for (Value output : dma.getOutputs().drop_front())
      if (!bufferOf(output).getAddress())
        ties.unionSets(bufferOf(dma.getOutputs()[0]), bufferOf(output));
  return ties;
}

/// Those of SRAM that have no address yet, or those of DRAM, in the order of their first uses.
std::vector<Tenancy> findTenancies(func::FuncOp function, bool inSram) {
  llvm::EquivalenceClasses<Operation *> ties = tiesOf(function);
  llvm::MapVector<Operation *, Tenancy> tenancies;
  int64_t step = 0;
  auto use = [&](atom::AllocOp alloc) {
    auto &[buffers, lifetime] = tenancies[ties.getOrInsertLeaderValue(alloc)];
    if (buffers.empty())
      lifetime = {step, step, 0, 0};
    if (!llvm::is_contained(buffers, alloc))
      buffers.push_back(alloc);
    lifetime = {lifetime.first, step, std::max<int64_t>(lifetime.bytes, alloc.getBytes()),
                lifetime.memories | 1U << alloc.getCore().value_or(0)};
  };
  // The host writes all the inputs before any command, and reads all the outputs after.
  for (Operation &op : function.getOps()) {
    step += isa<atom::CommandOp>(op) ? 1 : 0;
    for (atom::AllocOp alloc : llvm::map_range(op.getOperands(), bufferOf))
      if (alloc && alloc.getCore().has_value() == inSram && !(inSram && alloc.getAddress()))
        use(alloc);
    step += isa<atom::CommandOp>(op) ? 1 : 0;
  }
  std::vector<Tenancy> all;
  llvm::append_range(all, llvm::make_second_range(tenancies));
  return all;
}

/// The buffers that are in the way of the last.
std::string describeLive(ArrayRef<Tenancy> tenancies) {
  const Lifetime &wanted = tenancies.back().lifetime;
  std::string lines;
  for (const auto &[buffers, lifetime] : tenancies.drop_back())
    if (lifetime.last >= wanted.first && (lifetime.memories & wanted.memories) != 0)
      lines +=
          std::format("\n    {} from {}", counted(lifetime.bytes, "byte"), describeOp(buffers[0]));
  return lines.empty() ? "" : ", beside these live buffers:" + lines;
}

/// Places the constants from address 0, equal ones once. Returns where they end.
int64_t placeConstants(func::FuncOp function) {
  std::map<std::string, int64_t> addresses;
  int64_t end = 0;
  for (auto constant : function.getOps<atom::ConstantOp>()) {
    auto [entry, added] =
        addresses.try_emplace(contentHash(npu::tensorOf(constant.getValue()).bytes()), end);
    constant.setAddress(entry->second);
    end += added ? roundUp(atom::bytesOf(constant), kAlignment) : 0;
  }
  return end;
}

void place(ArrayRef<Tenancy> tenancies, int64_t base, int64_t capacity, bool sram) {
  std::vector<Lifetime> lifetimes;
  llvm::append_range(lifetimes, llvm::map_range(tenancies, std::mem_fn(&Tenancy::lifetime)));
  std::vector<int64_t> addresses = allocate(lifetimes, capacity - base);
  if (size_t placed = addresses.size(); placed < lifetimes.size())
    atNode(tenancies[placed].buffers[0], [&] {
      throw Error(std::format("it does not fit {}", sram ? "SRAM" : "DRAM"),
                  std::format("no {} bytes of the {} are free for it{}", lifetimes[placed].bytes,
                              capacity, sram ? describeLive(tenancies.take_front(placed + 1)) : ""),
                  sram ? "use smaller tiles, or fewer at a time"
                       : "choose a target with more memory, or make the model smaller");
    });
  if (!isValidAllocation(lifetimes, addresses, capacity - base))
    throw std::logic_error("the allocator gave buffers that overlap");
  for (auto [tenancy, address] : llvm::zip(tenancies, addresses))
    for (atom::AllocOp buffer : tenancy.buffers)
      buffer.setAddress(base + address);
}

struct Allocate : impl::AllocateBase<Allocate> {
  using AllocateBase::AllocateBase;

  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(),
                               [&] { allocateBuffers(getOperation(), loadTarget(target)); })))
      signalPassFailure();
  }
};

} // namespace

void allocateBuffers(func::FuncOp function, const Target &target) {
  place(findTenancies(function, false), placeConstants(function), target.dram_bytes(), false);
  place(findTenancies(function, true), 0, target.sram_bytes(), true);
}

} // namespace dx
