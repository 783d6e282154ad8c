#pragma once

#include "driver/compile_cache.h"
#include "driver/self_check.h"
#include "driver/stages.h"
#include "quant/calibration_table.h"
#include "quant/noise.h"

namespace dx {

/// Takes a model to integers, from samples or from a table, and checks the result.
class Quantization {
public:
  enum class Goal : uint8_t { Program, Table };

  /// The arguments must outlive it.
  Quantization(Source &source, const CompileOptions &options, const CompileCache &earlier,
               CompileResult &result, Goal goal);

  Pipeline &integer() { return *quantized_.integer; }
  /// For an export: the float function that it was made from, with its final ranges and biases.
  const Pipeline &settled() const { return *quantized_.settled; }
  const Recipe &recipe() const { return recipe_; }
  const NpuToAtomOptions &backEnd() const { return backEnd_; }
  /// Only if that was the goal.
  CalibrationTable table() const;

private:
  void offerKernels();
  void readTable();
  void runFloatPasses();
  void choosePrecisionsFirst();
  void calibrate();
  void measure();
  void measureSensitivity(Pipeline &pipeline) const;
  void makeInteger();
  void check(const SelfCheck &check);
  std::string remedy() const;
  void diagnose();

  Source &source_;
  const CompileOptions &options_;
  const CompileCache &earlier_;
  CompileResult &result_;
  Recipe recipe_;
  NpuToAtomOptions backEnd_;
  Pipeline real_;
  std::string weightsHash_;
  std::optional<CalibrationTable> given_;
  std::unique_ptr<Samples> samples_;
  std::optional<SelfCheck> check_;
  /// Whether precisions are chosen here, by sensitivity.
  bool promotes_ = false;

  ScalingCache cache_;
  Quantized quantized_;
};

} // namespace dx
