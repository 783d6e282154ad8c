#pragma once

#include "driver/self_check.h"
#include "driver/source.h"
#include "driver/stages.h"
#include "quant/calibration_table.h"

namespace dx {

/// Takes a model to integers, from samples or from a table, and checks the result.
class Quantization {
public:
  /// The arguments must outlive it.
  Quantization(Source &source, const CompileOptions &options, CompileResult &result);

  Pipeline &integer() { return *integer_; }
  /// For an export: the float function that it was made from, with its final ranges and biases.
  const Pipeline &settled() const { return *settled_; }
  const Recipe &recipe() const { return recipe_; }
  CalibrationTable table() const;

private:
  void readTable();
  void runFloatPasses();
  void choosePrecisionsFirst();
  void calibrate();
  void measureSensitivity(Pipeline &pipeline) const;
  void makeInteger();
  void check();
  void diagnose();

  Source &source_;
  const CompileOptions &options_;
  CompileResult &result_;
  Recipe recipe_;
  Pipeline real_;
  std::string weightsHash_;
  std::optional<CalibrationTable> given_;
  std::unique_ptr<Samples> samples_;
  /// Whether precisions are chosen here, by sensitivity.
  bool promotes_ = false;

  std::unique_ptr<Pipeline> settled_;
  std::unique_ptr<Pipeline> integer_;
};

} // namespace dx
