// Commands to register writes and back, by the target's register map.
#pragma once

#include "targets/command.h"
#include "targets/program.pb.h"

namespace dx {

/// A command in a program.
struct Instruction {
  Command command;
  /// Its index in Program.layers.
  uint32_t layer = 0;
  /// The register writes since the core's previous command, the start included. Set by decoding.
  int64_t writes = 0;
  /// Its position among its core's commands. Set by decoding.
  int64_t position = 0;
  /// How many host graphs run before it. Set by decoding.
  int phase = 0;
};

class FieldTable;

/// Appends commands to a program's streams. It writes only the registers that change.
class Encoder {
public:
  /// `program` has its target.
  explicit Encoder(proto::Program &program);
  void append(Instruction instruction);
  /// The graph runs after the commands so far, and before the rest.
  void append(proto::HostGraph graph);

private:
  proto::Program &program_;
  std::shared_ptr<FieldTable> fields_;
  /// For each core.
  std::vector<std::vector<uint32_t>> registers_;
};

/// Every command of the program, core by core. Throws if the hardware could not run one.
std::vector<Instruction> decode(const proto::Program &program);

/// Names a command in a message, such as "command 7 of core 0 (matrix.dense, node 'conv1')".
std::string describe(const proto::Program &program, const Instruction &instruction);

} // namespace dx
