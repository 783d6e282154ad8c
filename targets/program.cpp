#include "targets/program.h"

#include "support/error.h"

namespace dx {

proto::Program readProgram(const Path &path) {
  auto file = readFile(path, "program");
  proto::Program program;
  bool parsed = program.ParseFromString(std::string_view(file->getBuffer()));
  std::string summary = std::format("cannot read the program '{}'", path.string());
  // An ONNX model starts with a version too, but has no target.
  if (program.target().cores() == 0)
    throw Error(summary, "it is not a .npu file, or is cut short at its start",
                "give the .npu file that 'dx_com compile' wrote");
  if (program.format_version() < 1 || program.format_version() > kProgramFormatVersion)
    throw Error(summary,
                std::format("it has format version {}, and this dx_com reads up to version {}",
                            program.format_version(), kProgramFormatVersion),
                "use the dx_com that compiled it, or compile the model again");
  if (!parsed || program.constants_hash() != contentHash(program.constants()))
    throw Error(summary, "the file is cut short or damaged", "copy or compile it again");
  return program;
}

std::string serializeProgram(proto::Program &program) {
  program.set_format_version(kProgramFormatVersion);
  program.set_constants_hash(contentHash(program.constants()));
  if (program.ByteSizeLong() > std::numeric_limits<int32_t>::max())
    throw Error("the program is too large", "a program file holds at most 2 GiB",
                "split the model");
  return program.SerializeAsString();
}

} // namespace dx
