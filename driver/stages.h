// From a calibrated function to a program. Trials and the real compilation take the same steps.
#pragma once

#include "driver/pipeline.h"
#include "driver/recipe.h"
#include "targets/program.pb.h"

namespace dx {

/// Fixes every range, and rounds the weights. The function stays float.
void settle(Pipeline &pipeline, const Recipe &recipe);
void makeIntegers(Pipeline &pipeline);
/// `target` is a name or a file. The program lacks what it says of its model.
proto::Program generate(Pipeline &pipeline, const std::string &target);

} // namespace dx
