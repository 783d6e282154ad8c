#include "codegen/passes.h"
#include "codegen/schedule/allocation.h"
#include "codegen/schedule/nest.h"
#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"
#include "support/files.h"

#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_ALLOCATE
#include "codegen/passes.h.inc"

namespace {

/// A memory's buffers, in the order of their first uses.
using Buffers = llvm::MapVector<atom::AllocOp, Lifetime>;

/// By core, or by nothing for DRAM.
std::map<std::optional<uint32_t>, Buffers> findLifetimes(func::FuncOp function) {
  std::map<std::optional<uint32_t>, Buffers> memories;
  int64_t step = 0;
  auto use = [&](Operation &op) {
    for (Value operand : op.getOperands()) {
      auto view = operand.getDefiningOp<atom::ViewOp>();
      auto alloc = view ? view.getBuffer().getDefiningOp<atom::AllocOp>() : nullptr;
      if (alloc && !(alloc.getCore() && alloc.getAddress())) {
        Lifetime first{step, step, static_cast<int64_t>(alloc.getBytes())};
        memories[alloc.getCore()].try_emplace(alloc, first).first->second.last = step;
      }
    }
  };
  // The host writes all the inputs before any command, and reads all the outputs after.
  for (Operation &op : function.getOps()) {
    step += isa<atom::CommandOp>(op) ? 1 : 0;
    use(op);
    step += isa<atom::CommandOp>(op) ? 1 : 0;
  }
  return memories;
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

void place(const Buffers &buffers, int64_t base, int64_t capacity, bool sram) {
  std::vector<Lifetime> lifetimes;
  llvm::append_range(lifetimes, llvm::make_second_range(buffers));
  std::vector<int64_t> addresses = allocate(lifetimes, capacity - base);
  if (addresses.size() < lifetimes.size())
    atNode(buffers.begin()[static_cast<int64_t>(addresses.size())].first, [&] {
      throw Error(std::format("it does not fit {}", sram ? "SRAM" : "DRAM"),
                  std::format("no {} bytes of the {} are free for it",
                              lifetimes[addresses.size()].bytes, capacity),
                  "choose a target with more memory, or make the model smaller");
    });
  if (!isValidAllocation(lifetimes, addresses, capacity - base))
    throw std::logic_error("the allocator gave buffers that overlap");
  for (auto [entry, address] : llvm::zip(buffers, addresses))
    atom::AllocOp(entry.first).setAddress(base + address);
}

struct Allocate : impl::AllocateBase<Allocate> {
  using AllocateBase::AllocateBase;

  void runOnOperation() override {
    auto allocateAll = [&] {
      Target chip = loadTarget(target);
      int64_t constants = placeConstants(getOperation());
      for (const auto &[core, buffers] : findLifetimes(getOperation()))
        place(buffers, core ? 0 : constants, core ? chip.sram_bytes() : chip.dram_bytes(),
              core.has_value());
    };
    if (failed(reportingErrors(getOperation(), allocateAll)))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
