#include "driver/stages.h"

namespace dx {

/// Fixes every range, and rounds the weights. The function stays float.
static void settle(Pipeline &pipeline, const Recipe &recipe, ScalingCache &cache) {
  pipeline.run(createFitMasks());
  pipeline.run(createSeparateParts());
  if (recipe.uses(Recipe::Method::Channels))
    pipeline.run(createScaleChannels(cache));
  if (recipe.profile == Recipe::Profile::Int8Symmetric)
    pipeline.run(createCentreRanges());
  if (recipe.uses(Recipe::Method::Rounding))
    pipeline.run(createRoundWeights());
  if (recipe.uses(Recipe::Method::Bias))
    pipeline.run(createCorrectBias());
}

Quantized quantize(const Pipeline &real, const Recipe &recipe, ScalingCache &cache,
                   Quantized::Options options) {
  Quantized result{.integer = std::make_unique<Pipeline>(real, options.isDumped)};
  Pipeline &pipeline = *result.integer;
  settle(pipeline, recipe, cache);
  if (options.keepsSettled)
    result.settled = std::make_unique<Pipeline>(pipeline);
  pipeline.run(createSplitSpectra());
  pipeline.run(createSplitTails());
  pipeline.run(createSplitTables());
  pipeline.run(createQuantize());
  return result;
}

proto::Program generate(Pipeline &pipeline, const NpuToAtomOptions &backEnd) {
  pipeline.run(createNpuToAtom(backEnd));
  pipeline.run(createAllocate({backEnd.target}));
  pipeline.run(createSynchronize());
  return encodeProgram(pipeline.function(), loadTarget(backEnd.target));
}

} // namespace dx
