// Small whole programs, with one input and one output of int8 at a scale of 1.
#pragma once

#include "simulator/simulator.h"
#include "tests/targets/commands.h"

namespace dx {

/// Where they lie in DRAM. The constants come before them, and free bytes after.
constexpr int64_t kInput = 2048;
constexpr int64_t kOutput = 3072;
constexpr int64_t kDramEnd = 4096;

inline Operand bytesAt(int64_t address, DimsRef shape = {4}) {
  return sram(address, shape, DType::I8);
}

/// Copy between DRAM and core 0's SRAM.
inline Build fetch(int64_t from, int64_t to, int64_t bytes = 4) {
  return dmaLoad(dram(from, {bytes}, DType::I8), bytesAt(to, {bytes}));
}
inline Build deliver(int64_t from, int64_t bytes = 4, int64_t to = kOutput) {
  return dmaStore(bytesAt(from, {bytes}), dram(to, {bytes}, DType::I8));
}

inline Build copyBytes(int64_t from, int64_t to) {
  return vectorOp(Opcode::Copy, bytesAt(from), bytesAt(to));
}

template <class T>
std::string constantsOf(std::initializer_list<T> values) {
  return {reinterpret_cast<const char *>(values.begin()), values.size() * sizeof(T)};
}

inline proto::Port portAt(const char *name, int64_t address, int64_t size = 4) {
  proto::Port port;
  port.set_name(name);
  port.set_address(address);
  port.set_storage(proto::I8);
  port.add_shape(size);
  port.add_scale(1);
  port.add_zero_point(0);
  return port;
}

/// The input has four values.
inline proto::Program programOf(const std::vector<Command> &commands, std::string constants = "",
                                int64_t outputs = 4, const char *target = "m1") {
  proto::Program program = encode(target, commands);
  *program.add_inputs() = portAt("x", kInput);
  *program.add_outputs() = portAt("y", kOutput, outputs);
  program.set_constants(std::move(constants));
  program.set_dram_bytes(kDramEnd);
  return program;
}

using Values = std::vector<int32_t>;

inline Values run(proto::Program program, const Values &input = {1, 2, 3, 4}) {
  return Simulator(std::move(program)).run({Tensor::of<int32_t>(input)})[0].toVector<int32_t>();
}

/// Gives all ports, the host graphs' too, one stride.
inline void setFrames(proto::Program &program, int64_t frames, int64_t stride) {
  program.set_frames(frames);
  std::vector<Ports *> lists = {program.mutable_inputs(), program.mutable_outputs()};
  for (proto::HostGraph &graph : *program.mutable_host())
    lists.insert(lists.end(), {graph.mutable_inputs(), graph.mutable_outputs()});
  for (Ports *ports : lists)
    for (proto::Port &port : *ports)
      port.set_frame_stride(stride);
}

/// The output of each frame.
inline std::vector<Values> runFrames(const proto::Program &program,
                                     const std::vector<Values> &inputs,
                                     llvm::ArrayRef<std::string> names = {}) {
  std::vector<Simulator::Tensors> samples(inputs.size());
  for (auto [sample, input] : llvm::zip(samples, inputs))
    sample = {Tensor::of<int32_t>(input)};
  std::vector<Values> outputs;
  for (const Simulator::Tensors &frame :
       Simulator(program).runFrames(samples, Memory(program), names))
    outputs.push_back(frame[0].toVector<int32_t>());
  return outputs;
}

} // namespace dx
