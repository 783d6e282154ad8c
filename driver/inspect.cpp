#include "driver/inspect.h"

#include "driver/context.h"
#include "runtime/detections.h"
#include "simulator/checks.h"
#include "support/error.h"
#include "targets/program.h"

namespace dx {

static void addCommand(ProgramSummary &summary, const Instruction &instruction) {
  ++summary.commands;
  summary.registerWrites += instruction.writes;
  if (instruction.layer >= summary.layers.size())
    return;
  const Command &command = instruction.command;
  ProgramSummary::Layer &layer = summary.layers[instruction.layer];
  ++layer.commands;
  layer.cores |= 1U << command.core;
  if (!isDma(command.engine) && layer.engine != nameOf(Engine::Matrix))
    layer.engine = nameOf(command.engine);
}

static ProgramSummary summarize(const proto::Program &program, bool disassemble) {
  std::vector<Instruction> instructions = decode(program);
  checkRanges(program, instructions);
  Timing timing = timeProgram(program, instructions);
  ProgramSummary summary{.inputs = program.inputs(),
                         .outputs = resultPorts(program),
                         .constantBytes = std::ssize(program.constants()),
                         .activationBytes = program.dram_bytes() - std::ssize(program.constants()),
                         .sramBytes = program.target().sram_bytes(),
                         .performance = Performance::of(program, timing)};
  for (const proto::Layer &layer : program.layers())
    summary.layers.push_back({{layer.nodes().begin(), layer.nodes().end()}});
  for (auto [instruction, span] : llvm::zip(instructions, timing.spans)) {
    addCommand(summary, instruction);
    if (disassemble)
      summary.disassembly.push_back(std::format(
          "core {} #{} layer {} cycles {}-{} {}", instruction.command.core, instruction.position,
          instruction.layer, span.start, span.end, instruction.command.str()));
  }
  return summary;
}

ProgramSummary inspectProgram(const Path &path, bool disassemble) {
  proto::Program program = readProgram(path);
  return concerning(path.string(), [&] { return summarize(program, disassemble); });
}

std::vector<NodePlacement> inspectModel(const Path &path, const ImportOptions &options) {
  OnnxModel model = OnnxModel::read(path);
  Context context;
  return concerning(path.string(), [&] { return placeNodes(std::move(model), options, context); });
}

} // namespace dx
