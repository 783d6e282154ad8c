#include "driver/stages.h"

#include "codegen/passes.h"

namespace dx {

void settle(Pipeline &pipeline, const Recipe &recipe) {
  pipeline.run(createFitMasks());
  pipeline.run(createSeparateParts());
  if (recipe.uses(Recipe::Method::Channels))
    pipeline.run(createScaleChannels());
  if (recipe.profile == Recipe::Profile::Int8Symmetric)
    pipeline.run(createCentreRanges());
  if (recipe.uses(Recipe::Method::Rounding))
    pipeline.run(createRoundWeights());
  if (recipe.uses(Recipe::Method::Bias))
    pipeline.run(createCorrectBias());
}

void makeIntegers(Pipeline &pipeline) {
  pipeline.run(createSplitSpectra());
  pipeline.run(createSplitTails());
  pipeline.run(createSplitTables());
  pipeline.run(createQuantize());
}

proto::Program generate(Pipeline &pipeline, const std::string &target) {
  pipeline.run(createNpuToAtom({target}));
  pipeline.run(createAllocate({target}));
  pipeline.run(createSynchronize());
  return encodeProgram(pipeline.function(), loadTarget(target));
}

} // namespace dx
