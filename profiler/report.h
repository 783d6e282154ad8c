#pragma once

#include "profiler/counters.h"
#include "profiler/json.h"

namespace dx {

/// A page that needs no other file. `summary` is the run's profile.json.
std::string reportPage(Json summary, const Run &run, const Counters &counters);

} // namespace dx
