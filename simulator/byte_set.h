#pragma once

#include "runtime/ports.h"
#include "targets/command.h"
#include "targets/program.h"

#include "llvm/ADT/BitVector.h"

namespace dx {

/// The bytes in DRAM of one frame of an input or an output.
inline Operand operandOf(const proto::Port &port, int64_t frame) {
  return {.type = storageOf(port),
          .address = port.address() + frame * port.frame_stride(),
          .layout = Layout::rowMajor(storedShapeOf(port))};
}

/// Those of the ports that lie in DRAM.
inline auto inDram(const Ports &ports) {
  return llvm::make_filter_range(ports, [](const proto::Port &port) { return !port.on_host(); });
}

/// A set of the bytes that a program can write: its SRAMs, and its DRAM past the constants.
class ByteSet {
public:
  explicit ByteSet(const proto::Program &program)
      : constants_(std::ssize(program.constants())), frames_(framesOf(program)) {
    for (int core = 0; core < program.target().cores(); ++core)
      memories_.at(core).resize(program.target().sram_bytes());
    memories_[kDram].resize(program.dram_bytes() - constants_);
  }

  void insert(const Operand &operand) {
    forEachRun(operand, [](auto &bits, unsigned begin, unsigned end) { bits.set(begin, end); });
  }
  void insert(const Ports &ports) {
    for (const proto::Port &port : inDram(ports))
      for (int64_t frame = 0; frame < frames_; ++frame)
        insert(operandOf(port, frame));
  }
  void erase(const Operand &operand) {
    forEachRun(operand, [](auto &bits, unsigned begin, unsigned end) { bits.reset(begin, end); });
  }
  /// Both pass over constants.
  bool containsAny(const Operand &operand) { return hasBit(operand, true); }
  bool containsAll(const Operand &operand) { return !hasBit(operand, false); }

private:
  template <class Visit>
  void forEachRun(const Operand &operand, Visit visit) {
    for (const Access &access : accessesOf(operand)) {
      int64_t first = access.address - (access.memory == kDram ? constants_ : 0);
      if (first >= 0)
        access.runs.forEach([&](int64_t offset) {
          visit(memories_.at(access.memory), first + offset, first + offset + access.runs.length);
        });
    }
  }

  bool hasBit(const Operand &operand, bool value) {
    bool found = false;
    forEachRun(operand, [&](llvm::BitVector &bits, unsigned begin, unsigned end) {
      // Not BitVector::find_first_in, whose result overflows past 2 GiB.
      llvm::ArrayRef<uintptr_t> words = bits.getData();
      for (unsigned bit = begin; !found && bit < end; bit += 64 - bit % 64) {
        uint64_t word = (value ? words[bit / 64] : ~words[bit / 64]) >> bit % 64;
        found = (word & llvm::maskTrailingOnes<uint64_t>(std::min(end - bit, 64 - bit % 64))) != 0;
      }
    });
    return found;
  }

  int64_t constants_;
  int64_t frames_;
  std::array<llvm::BitVector, kDram + 1> memories_;
};

} // namespace dx
