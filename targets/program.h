#pragma once

#include "support/files.h"
#include "targets/program.pb.h"

namespace dx {

/// Each version so far only adds to the one before, so older files are read as they are.
constexpr uint32_t kProgramFormatVersion = 3;

/// The reason of a host node that the NPU could run.
constexpr const char *kFollowsNeighbours =
    "it follows its neighbours to the host, which saves a crossing";

/// How many samples one run computes.
inline int64_t framesOf(const proto::Program &program) {
  return program.frames() == 0 ? 1 : program.frames();
}

/// Reads a .npu file, and refuses one that is damaged or of a later format version.
proto::Program readProgram(const Path &path);

/// The bytes of a .npu file.
std::string serializeProgram(proto::Program &program);

} // namespace dx
