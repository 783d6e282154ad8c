// The objects that docs/commands.md and docs/profiling.md describe.
#pragma once

#include "profiler/advice.h"

#include <nlohmann/json.hpp>

namespace dx {

using Json = nlohmann::ordered_json;

/// On one line unless it is indented. Bytes that are no UTF-8 become U+FFFD.
inline std::string textOf(const Json &json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// The NPU's figures of a run, and the host's.
Json jsonOf(const Performance &run);
Json hostJsonOf(const Performance &run);

/// The contents of profile.json. `name` is that of the program's file.
Json jsonOf(const std::string &name, const Profile &profile, const Advice &advice);

} // namespace dx
