#include "quant/calibration_table.h"

#include "dialects/npu/types.h"
#include "quant/correlations.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/passes.h"
#include "runtime/spelling.h"
#include "support/error.h"
#include "targets/text_format.h"

#include <google/protobuf/text_format.h>

#include <set>

using namespace mlir;
using namespace dx::npu;
using google::protobuf::TextFormat;

namespace dx {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr const char *kCalibrateAgain =
    "run 'dx_com calibrate' again, with the model and the flags that you compile with";
constexpr const char *kHeader = "# A calibration table, for 'dx_com compile --calibration_table'. "
                                "Keep its .stats file beside it.\n"
                                "# You may set 'bits' to 8 or 16. If you change 'low' or 'high', "
                                "all channels of that tensor get\n"
                                "# exactly that range.\n";

/// The values that a table's lines stand for.
struct Listed {
  std::map<std::string, Value> tensors;
  std::map<std::string, Value> weights;

  static bool has(Value value) { return choosesEncoding(value) && !fixedEncodingOf(value); }

  explicit Listed(func::FuncOp function) {
    for (Value value : valuesOf(function))
      if (has(value))
        tensors[tensorName(value).str()] = value;
    for (ConvOp conv : function.getOps<ConvOp>())
      weights[weightsName(conv)] = conv.getWeights();
  }
};

template <class Line>
void applyBits(const google::protobuf::RepeatedPtrField<Line> &lines,
               const std::map<std::string, Value> &values, std::vector<std::string> &unknown) {
  std::set<std::string> seen;
  // Layers may share their weights, and then the most bits count.
  DenseMap<Value, int> wanted;
  for (const Line &line : lines) {
    if (!seen.insert(line.name()).second)
      throw Error(std::format("'{}' is listed twice", line.name()), "", "keep one of its lines");
    auto found = values.find(line.name());
    if (found == values.end()) {
      unknown.push_back(line.name());
      continue;
    }
    if (line.bits() != 8 && line.bits() != 16 && line.bits() != bitsOf(found->second))
      throw Error(std::format("'{}' cannot have {} bits", line.name(), line.bits()), "",
                  "give it 8 or 16");
    wanted[found->second] = std::max(wanted[found->second], line.bits());
  }
  for (auto [value, bits] : wanted)
    if (bits != bitsOf(value))
      setBits(value, bits);
}

Error damaged(const proto::CalibrationStatistics::Tensor &entry) {
  return Error(std::format("the statistics of '{}' are damaged", entry.name()), "",
               kCalibrateAgain);
}

/// Rounding takes the order for indices, and divides by the factors' diagonal.
bool hasSoundCorrelations(Value value) {
  Tensor factors = measureOf(value, measure::kFactors);
  Tensor order = measureOf(value, measure::kOrder);
  auto conv = value.getDefiningOp<ConvOp>();
  if (!factors || !order || !conv)
    return !factors && !order;
  std::vector<FilterBlock> blocks = blocksOf(conv);
  int64_t depth = product(shapeOf(conv.getWeights()).drop_front());
  int64_t rows = depth * conv.getGroups();
  if (order.size() != rows || factors.shape() != Dims{rows, blocks[0].size})
    return false;
  return arrayOf(order).minCoeff() >= 0 &&
         arrayOf(order).maxCoeff() <= static_cast<float>(depth - 1) &&
         llvm::all_of(blocks, [&](FilterBlock block) {
           auto own =
               matrixOf(factors, factors.channels()).block(block.first, 0, block.size, block.size);
           return own.diagonal().minCoeff() > 0;
         });
}

void applyStatistics(const proto::CalibrationStatistics::Tensor &entry, Value value) {
  if (entry.range_size() == 2 &&
      (!std::isfinite(double{entry.range(0)} - entry.range(1)) || entry.range(0) > entry.range(1)))
    throw damaged(entry);
  if (entry.range_size() == 2)
    setRange(value, entry.range(0), entry.range(1));
  for (const auto &measure : entry.measures()) {
    Dims shape(measure.shape().begin(), measure.shape().end());
    if (!llvm::all_of(measure.values(), [](float x) { return std::isfinite(x); }) ||
        llvm::any_of(shape,
                     [&](int64_t size) { return size < 1 || size > measure.values_size(); }) ||
        shape.size() > 2)
      throw damaged(entry);
    bool byChannel = !llvm::is_contained({measure::kFactors, measure::kOrder, measure::kSignal},
                                         StringRef(measure.name()));
    if (product(shape) != measure.values_size() ||
        (byChannel && measure.values_size() != channelsOf(value)))
      throw Error(std::format("'{}' has another shape than when it was calibrated", entry.name()),
                  "", kCalibrateAgain);
    setMeasure(value, measure.name(),
               Tensor::of<float>(
                   {measure.values().data(), static_cast<size_t>(measure.values_size())}, shape));
  }
  if (!hasSoundCorrelations(value))
    throw damaged(entry);
}

void applyRange(const proto::CalibrationTable::Tensor &line, Value value) {
  Range recorded = annotatedRange(value).value_or(Range{NAN, NAN});
  Range range{line.has_low() ? line.low() : recorded.low,
              line.has_high() ? line.high() : recorded.high};
  if (range == recorded)
    return;
  if (!std::isfinite(range.width()) || range.width() <= 0)
    throw Error(std::format("'{}' cannot range from {} to {}", line.name(), range.low, range.high),
                "", "give it a finite 'low' below its 'high'");
  setChannelRanges(value, range);
  setMeasure(value, measure::kLow, {});
  setMeasure(value, measure::kHigh, {});
}

} // namespace

std::string weightsHashOf(func::FuncOp function) {
  std::string hashes;
  for (ConstantOp constant : function.getOps<ConstantOp>())
    hashes += contentHash(constantOf(constant).bytes());
  return contentHash(hashes);
}

std::string weightsName(Value sums) {
  auto [node, number] = tensorName(sums).rsplit(":sums");
  return (node + number).str();
}

Path statisticsBeside(const Path &table) { return Path(table) += ".stats"; }

CalibrationTable CalibrationTable::read(const Path &path, bool withStatistics) {
  CalibrationTable result;
  auto file = readFile(path, "calibration table");
  std::optional<std::string> error =
      concerning(path.string(), [&] { return parseTextFormat(file->getBuffer(), result.table); });
  // The version comes first, so it is known even if later fields are not.
  if (result.table.format_version() > kFormatVersion)
    throw Error(std::format("'{}' is from a later version of dx_com", path.string()),
                std::format("it has format version {}, and this dx_com reads up to version {}",
                            result.table.format_version(), kFormatVersion),
                "upgrade, or calibrate again");
  if (error || result.table.format_version() == 0)
    throw Error(std::format("'{}' is not a calibration table", path.string()),
                error.value_or("it has no format_version"),
                "correct it, or write a new one with 'dx_com calibrate'");
  if (!withStatistics)
    return result;
  auto statistics = readFile(statisticsBeside(path), "table's statistics");
  if (contentHash(statistics->getBuffer()) != result.table.statistics_hash() ||
      !result.statistics.ParseFromString(std::string_view(statistics->getBuffer())))
    throw Error(std::format("'{}' does not belong to the table", statisticsBeside(path).string()),
                "its hash differs, so it is from another calibration or is damaged",
                kCalibrateAgain);
  return result;
}

void CalibrationTable::checkPlace(const Path &path) {
  std::error_code missing;
  if (!path.has_filename() || std::filesystem::is_directory(path, missing))
    throw Error(std::format("'{}' is a folder", path.string()), "a table is a file",
                "give -o a name such as model.table");
  if (std::filesystem::exists(path, missing) &&
      !readFile(path, "table")->getBuffer().take_front(4096).contains("weights_hash:"))
    throw Error(std::format("'{}' would be overwritten", path.string()),
                "it is not a calibration table", "give -o another name");
}

void CalibrationTable::addTo(FileWriter &files, const Path &path) {
  std::string bytes;
  if (!statistics.SerializeToString(&bytes))
    throw Error("the statistics are too large for one file", "", "add --skip_methods rounding");
  table.set_format_version(kFormatVersion);
  table.set_statistics_hash(contentHash(bytes));

  TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  auto print = [&](const google::protobuf::Message &message) {
    std::string text;
    std::ignore = printer.PrintToString(message, &text);
    return text;
  };
  proto::CalibrationTable head = table;
  head.clear_tensor();
  head.clear_weights();
  std::string text = kHeader + print(head);
  printer.SetSingleLineMode(true);
  for (const auto &line : table.tensor())
    text += std::format("tensor {{ {}}}\n", print(line));
  for (const auto &line : table.weights())
    text += std::format("weights {{ {}}}\n", print(line));
  files.add(statisticsBeside(path), bytes);
  std::error_code missing;
  if (std::filesystem::exists(path, missing))
    if (auto earlier = readFile(path, "table"); earlier->getBuffer() != text)
      files.add(Path(path) += ".bak", earlier->getBuffer());
  files.add(path, text);
}

void CalibrationTable::record(func::FuncOp function) {
  for (Value value : valuesOf(function)) {
    if (tensorName(value).empty())
      continue;
    proto::CalibrationStatistics::Tensor &entry = *statistics.add_tensors();
    entry.set_name(tensorName(value).str());
    if (rangeOf(value))
      for (double end : {knownRange(value).low, knownRange(value).high})
        entry.add_range(static_cast<float>(end));
    for (StringRef name : measure::kKept)
      if (Tensor tensor = measureOf(value, name)) {
        auto &measure = *entry.add_measures();
        measure.set_name(name.str());
        for (int64_t size : tensor.shape())
          measure.add_shape(size);
        measure.mutable_values()->Add(tensor.values<float>().begin(), tensor.values<float>().end());
      }
    if (auto conv = value.getDefiningOp<ConvOp>()) {
      proto::CalibrationTable::Weights &line = *table.add_weights();
      line.set_name(weightsName(conv));
      line.set_bits(bitsOf(conv.getWeights()));
    } else if (Listed::has(value)) {
      proto::CalibrationTable::Tensor &line = *table.add_tensor();
      line.set_name(entry.name());
      line.set_bits(bitsOf(value));
      line.set_low(entry.range(0));
      line.set_high(entry.range(1));
    }
  }
}

std::vector<std::string> CalibrationTable::applyPrecisions(func::FuncOp function) const {
  Listed listed(function);
  std::vector<std::string> unknown;
  applyBits(table.tensor(), listed.tensors, unknown);
  applyBits(table.weights(), listed.weights, unknown);
  return unknown;
}

void CalibrationTable::apply(func::FuncOp function) const {
  Listed listed(function);
  if (std::vector<std::string> unknown = applyPrecisions(function); !unknown.empty())
    throw Error(std::format("the model has no tensor '{}'", unknown[0]), "",
                suggestion(unknown[0], keysOf(listed.tensors), kCalibrateAgain));
  llvm::StringMap<const proto::CalibrationStatistics::Tensor *> entries;
  for (const auto &entry : statistics.tensors())
    entries[entry.name()] = &entry;
  for (Value value : valuesOf(function))
    if (const auto *entry = entries.lookup(tensorName(value)))
      applyStatistics(*entry, value);
  if (needsSamples(function))
    throw Error("it has no range for some of the model's tensors", "", kCalibrateAgain);
  for (const auto &line : table.tensor())
    applyRange(line, listed.tensors.at(line.name()));
}

} // namespace dx
