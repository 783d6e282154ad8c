#include "driver/compile_cache.h"

#include "quant/calibration_table.h"
#include "support/error.h"

#include <google/protobuf/text_format.h>
#include <nlohmann/json.hpp>

namespace dx {

// NOLINTBEGIN(readability-identifier-naming): the library's names.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Agreement, name, reference, actual, both, noise)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OutputAgreement, whole, parts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileResult, method, refined, samples, randomCalibration,
                                   checkedSamples, outputs, plainCycles)
// NOLINTEND(readability-identifier-naming)

namespace {

using nlohmann::json;

/// JSON's own text holds no infinities, and no names that are not UTF-8.
std::string bytesOf(const json &value) {
  std::string bytes;
  json::to_cbor(value, bytes);
  return bytes;
}

std::string hashOfFile(const Path &path) {
  return path.empty() ? "" : contentHash(readFile(path, "file")->getBuffer());
}

/// All that the samples' statistics depend on. The target and the schedule are no part of it.
std::string statisticsKeyOf(const std::string &source, const CompileOptions &options) {
  const Recipe &recipe = options.recipe;
  return bytesOf({kCompilerHash, source, options.config.method.value_or(""), options.optLevel,
                  recipe.precision ? json(*recipe.precision) : json(), recipe.profile,
                  recipe.skipped, hashOfFile(options.precisionsFrom), options.randomCalibration,
                  options.aggressivePartitioning, options.portable});
}

std::string buildKeyOf(const std::string &statisticsKey, const CompileOptions &options) {
  std::string target;
  std::ignore = google::protobuf::TextFormat::PrintToString(loadTarget(options.target), &target);
  Path statistics = options.table.empty() ? Path() : statisticsBeside(options.table);
  return statisticsKey +
         bytesOf({target, options.optimize, options.recipe.budget, options.exportQdq,
                  hashOfFile(options.table), hashOfFile(statistics)});
}

} // namespace

CompileCache::CompileCache(const Source &source, const CompileOptions &options)
    : options_(options) {
  // Dumps come only of running the passes.
  if (!options.cache || !options.dumpFolder.empty() || !options.kernels.empty())
    return;
  try {
    hashSource_ = source.hasher();
  } catch (const Error &) {
    // The compilation tells what is wrong with the model.
    return;
  }
  keys_ = hashSource_ ? currentKeys() : std::nullopt;
}

std::optional<CompileCache::Keys> CompileCache::currentKeys() const {
  try {
    std::string statistics = statisticsKeyOf(hashSource_(), options_);
    return Keys{statistics, buildKeyOf(statistics, options_)};
  } catch (const Error &) {
    return std::nullopt;
  }
}

std::optional<CompileCache::Build> CompileCache::findBuild(CompileResult &result) {
  if (found_ = keys_ ? options_.cache.find(keys_->build) : std::nullopt; !found_)
    return std::nullopt;
  const Cache::Parts &parts = found_->parts;
  json head = json::from_cbor(parts[0]);
  head[0].get_to(result);
  return Build{head[1].get<decltype(Build::messages)>(), parts[1], parts[2], parts[3]};
}

void CompileCache::keepBuild(const Build &build, const CompileResult &result) const {
  if (mayKeep())
    options_.cache.keep(keys_->build, {bytesOf(json::array({result, build.messages})),
                                       build.program, build.module, build.qdq});
}

std::optional<std::vector<std::string>>
CompileCache::findStatistics(mlir::func::FuncOp real) const {
  std::optional<Cache::Entry> entry = keys_ ? options_.cache.find(keys_->statistics) : std::nullopt;
  CalibrationTable table;
  if (!entry || !table.statistics.ParseFromString(entry->parts[0]))
    return std::nullopt;
  table.apply(real);
  return std::vector<std::string>(entry->parts.begin() + 1, entry->parts.end());
}

void CompileCache::keepStatistics(mlir::func::FuncOp real,
                                  const std::vector<std::string> &warnings) const {
  if (!mayKeep())
    return;
  CalibrationTable table;
  table.record(real);
  std::string bytes;
  if (!table.statistics.SerializeToString(&bytes))
    return;
  Cache::Parts parts = {bytes};
  llvm::append_range(parts, warnings);
  options_.cache.keep(keys_->statistics, parts);
}

} // namespace dx
