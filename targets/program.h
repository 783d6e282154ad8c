#pragma once

#include "support/files.h"
#include "targets/program.pb.h"

namespace dx {

constexpr uint32_t kProgramFormatVersion = 1;

/// Reads a .npu file, and refuses one that is damaged or of another format version.
proto::Program readProgram(const Path &path);

/// The bytes of a .npu file.
std::string serializeProgram(proto::Program &program);

} // namespace dx
