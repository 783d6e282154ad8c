#include "driver/quantization.h"

#include "dialects/npu/annotations.h"
#include "driver/kernel/op.h"
#include "driver/mixed_precision.h"
#include "frontend/ppu.h"
#include "quant/sensitivity.h"
#include "support/error.h"

#include <malloc.h>

using namespace mlir;

namespace dx {

using Method = Recipe::Method;
using Precision = Recipe::Precision;

/// For each level.
static constexpr std::array kSamplesForSensitivity = {4, 16};
static constexpr std::array kSamplesForCheck = {4, 8};
/// Below this, users are told what to do.
static constexpr double kGoodDb = 20;

static Recipe recipeFor(const CompileOptions &options) {
  Recipe recipe = options.recipe;
  if (options.optLevel == 0 || options.randomCalibration)
    recipe.skipped.insert(Method::Rounding);
  if (recipe.profile == Recipe::Profile::None)
    return recipe;

  recipe.precision = Precision::Int8;
  recipe.skipped.insert(Method::Channels);
  return recipe;
}

Quantization::Quantization(Source &source, const CompileOptions &options,
                           const CompileCache &earlier, CompileResult &result, Goal goal)
    : source_(source), options_(options), earlier_(earlier), result_(result),
      recipe_(recipeFor(options)),
      backEnd_{options.target, options.optimize == Optimize::Throughput, options.optLevel == 0},
      real_(source.takeModel(),
            {source.shapes(), options.aggressivePartitioning, signaturesOf(options.kernels)},
            options.dumpFolder) {
  real_.reportTo(options.progress);
  offerKernels();
  if (options.keepsReproducers)
    real_.keepReproducers();
  if (goal == Goal::Table || !options.table.empty())
    weightsHash_ = weightsHashOf(real_.function());
  if (!options.table.empty())
    readTable();
  result.refined = recipe_.uses(Method::Ranges);
  runFloatPasses();
  choosePrecisionsFirst();
  if (given_)
    concerning(options.table.string(), [&] { given_->apply(real_.function()); });
  else if (needsSamples(real_.function()))
    calibrate();
  makeInteger();
  if (check_)
    check(*check_);
}

void Quantization::offerKernels() {
  if (options_.kernels.empty())
    return;
  useKernels(*real_.function().getContext(), options_.kernels, loadTarget(options_.target));
  for (const std::string &op : llvm::make_first_range(options_.kernels))
    if (llvm::none_of(real_.function().getOps<npu::KernelOp>(),
                      [&](npu::KernelOp kernel) { return kernel.getOp() == op; }))
      options_.warn(
          std::format("the model has no node of the op '{}', so its kernel is not used", op));
}

/// The table's own recipe holds, since its ranges and precisions were chosen for it.
void Quantization::readTable() {
  const CalibrationTable &table = given_.emplace(CalibrationTable::read(options_.table, true));
  if (table.table.weights_hash() != weightsHash_)
    throw Error(std::format("'{}' was made for other weights", options_.table.string()),
                "the model was trained again, or is cut or shaped otherwise",
                "calibrate again; --precisions_from keeps the table's precisions");
  const proto::CalibrationStatistics &made = table.statistics;
  std::string steps = source_.preprocessing();
  if (!made.preprocessing().empty() && made.preprocessing() != steps &&
      (made.from_images() || !steps.empty()))
    throw Error(std::format("'{}' was made with other preprocessing", options_.table.string()),
                "its steps were " + made.preprocessing(),
                "give the same config or preset, or calibrate again");
  Recipe recipe{
      .precision = choiceIn(Recipe::precisions(), made.precision()),
      .profile = choiceIn(Recipe::profiles(), made.qdq_profile()).value_or(Recipe::Profile::None)};
  for (const std::string &name : made.skipped_methods())
    if (std::optional<Method> method = choiceIn(Recipe::methods(), name))
      recipe.skipped.insert(*method);
  if ((recipe_.precision && recipe_.precision != recipe.precision) ||
      (recipe_.profile != Recipe::Profile::None && recipe_.profile != recipe.profile))
    throw Error(std::format("'{}' was made with another --precision or --qdq_profile",
                            options_.table.string()),
                "", "give those flags to 'dx_com calibrate', or edit the table's bits");
  recipe_ = recipe;
  backEnd_.greedy = made.greedy_schedule();
  result_.method = made.method();
  result_.samples = made.samples();
  result_.randomCalibration = made.random_calibration();
}

void Quantization::runFloatPasses() {
  if (source_.ppu())
    filterCandidates(real_.function(), *source_.ppu());
  // Other hardware takes its input through a plain quantization.
  bool forOthers = recipe_.profile != Recipe::Profile::None;
  bool fromImages = given_ ? given_->statistics.from_images() : source_.hasImages();
  real_.runFloatPasses(forOthers || !fromImages ? std::nullopt : source_.pixelScale(),
                       !given_ || given_->statistics.folds_movement());
  real_.chooseBits(
      {.narrowOperands = recipe_.precision == Precision::Int8, .narrowResults = forOthers});
  real_.run(createBoundRanges(
      {.loose = given_ ? given_->statistics.loose_bounds() : !source_.hasSamples()}));
}

/// Those that need no samples come first, so that calibration clips nothing that has 16 bits.
void Quantization::choosePrecisionsFirst() {
  if (recipe_.precision == Precision::Int16)
    real_.run(createPromoteAll());
  promotes_ = recipe_.precision
                  ? recipe_.precision == Precision::Auto
                  : options_.optLevel > 0 && recipe_.skipped.size() < Recipe::methods().size();
  promotes_ &= !options_.randomCalibration && options_.precisionsFrom.empty();
  if (options_.precisionsFrom.empty())
    return;
  CalibrationTable table = CalibrationTable::read(options_.precisionsFrom, false);
  std::vector<std::string> unknown = concerning(
      options_.precisionsFrom.string(), [&] { return table.applyPrecisions(real_.function()); });
  if (std::cmp_equal(unknown.size(), table.table.tensor_size() + table.table.weights_size()))
    throw Error(
        std::format("'{}' names none of the model's tensors", options_.precisionsFrom.string()), "",
        "leave out --precisions_from");
  if (!unknown.empty())
    options_.warn(std::format("the model lacks {} of the tensors in '{}', such as '{}'",
                              unknown.size(), options_.precisionsFrom.string(), unknown[0]));
}

void Quantization::calibrate() {
  if (real_.function()->hasAttr(npu::kQuantized))
    options_.note(
        "the model's own scales leave some of its tensors unbounded, so those are calibrated");
  samples_ = source_.openSamples(npu::inputPorts(real_.function()));
  result_.samples = samples_->size();
  result_.randomCalibration = options_.randomCalibration;
  result_.method = options_.config.method.value_or("minmax");
  // A filter's records have no places to compare.
  if (!options_.randomCalibration && !source_.ppu())
    check_.emplace(*samples_, kSamplesForCheck.at(options_.optLevel));
  if (auto warnings = earlier_.findStatistics(real_.function())) {
    result_.fromCache = "statistics";
    llvm::for_each(*warnings, options_.warn);
    if (check_)
      check_->expectAs(real_.function());
  } else {
    measure();
  }
  if (promotes_)
    result_.plainCycles = MixedPrecision(real_, recipe_, backEnd_, cache_).promoteWithinBudget();
}

/// All that runs the float function on the samples.
void Quantization::measure() {
  real_.run(createCalibrate({.method = result_.method,
                             .moments = true,
                             .refine = recipe_.uses(Method::Ranges),
                             .channels = recipe_.uses(Method::Channels),
                             .correlations = recipe_.uses(Method::Rounding)},
                            *samples_, options_.progress,
                            check_ ? std::bind_front(&SelfCheck::expect, &*check_) : OutputSink()));
  std::vector<std::string> warnings = real_.takeWarnings();
  if (options_.randomCalibration)
    warnings.clear();
  llvm::for_each(warnings, options_.warn);
  if (promotes_ || (recipe_.uses(Method::Channels) && !options_.randomCalibration))
    measureSensitivity(real_);
  earlier_.keepStatistics(real_.function(), warnings);
}

void Quantization::measureSensitivity(Pipeline &pipeline) const {
  // This is the peak of memory, and each thread would take its own beside what others have freed.
  malloc_trim(0);
  pipeline.run(createMeasureSensitivity(
      FewSamples(*samples_, kSamplesForSensitivity.at(options_.optLevel)), options_.progress));
}

void Quantization::makeInteger() {
  quantized_ = {};
  quantized_ =
      quantize(real_, recipe_, cache_, {.keepsSettled = options_.exportQdq, .isDumped = true});
}

void Quantization::check(const SelfCheck &check) {
  result_.checkedSamples = check.size();
  result_.outputs = check.of(integer().function());
  double worst = worstDb(result_.outputs);
  MixedPrecision precision(real_, recipe_, backEnd_, cache_);
  if (auto better = promotes_ && worst < kUsableDb
                        ? precision.promoteUntilUsable(check, worst, options_.exportQdq)
                        : std::nullopt) {
    options_.warn(std::format("within the budget of {}% more cycles, '{}' had only {:.1f} dB, so "
                              "more tensors have 16 bits; --precision int8 adds none",
                              recipe_.budget, worstOf(result_.outputs)->name, worst));
    result_.outputs = std::move(better->outputs);
    quantized_ = std::move(better->quantized);
    // Trials leave no dumps.
    if (!options_.dumpFolder.empty())
      makeInteger();
  }
  if (worstDb(result_.outputs) < kGoodDb)
    diagnose();
}

std::string Quantization::remedy() const {
  if (recipe_.profile != Recipe::Profile::None)
    return "leaving out --qdq_profile, if your hardware allows";
  if (!options_.recipe.skipped.empty())
    return "leaving out --bare_calibration and --skip_methods";
  if (options_.optLevel == 0)
    return "--opt_level 1";
  if (recipe_.precision == Precision::Int16)
    return "more samples, or stopping before them with --compile_output_nodes";
  if (!promotes_)
    return "--precision auto";
  return std::format("--precision_budget {}, or --precision int16",
                     std::max(3 * recipe_.budget, 30.0));
}

void Quantization::diagnose() {
  // On a copy, so that a table records only what the program was made from.
  Pipeline measured(real_);
  if (!hasSensitivities(measured.function()))
    measureSensitivity(measured);
  const Agreement &worst = *worstOf(result_.outputs);
  options_.warn(std::format("'{}' has only {:.1f} dB, so its answers may differ from the float "
                            "model's\n  cause: most noise comes from {}\n  fix: try {}",
                            worst.name, worst.sqnrDb(), blameIn(measured.function()), remedy()));
}

CalibrationTable Quantization::table() const {
  CalibrationTable table;
  table.record(real_.function());
  table.table.set_weights_hash(weightsHash_);
  proto::CalibrationStatistics &made = table.statistics;
  made.set_samples(result_.samples);
  made.set_method(result_.method);
  made.set_random_calibration(result_.randomCalibration);
  made.set_folds_movement(true);
  made.set_greedy_schedule(backEnd_.greedy);
  made.set_loose_bounds(!source_.hasSamples());
  made.set_preprocessing(source_.preprocessing());
  made.set_from_images(source_.hasImages());
  made.set_precision(nameIn(Recipe::precisions(), recipe_.precision.value_or(Precision::Auto)));
  made.set_qdq_profile(nameIn(Recipe::profiles(), recipe_.profile));
  for (Method method : recipe_.skipped)
    made.add_skipped_methods(nameIn(Recipe::methods(), method));
  return table;
}

} // namespace dx
