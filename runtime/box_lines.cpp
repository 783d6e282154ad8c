// Labels with a box on each line: YOLO's files, and tables.
#include "runtime/box_formats.h"
#include "runtime/label_text.h"
#include "support/error.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <iomanip>
#include <sstream>

namespace dx {
namespace {

using Fields = std::vector<std::string>;

/// Tools let a box reach somewhat past the photo. Much further, and it counts in pixels.
constexpr double kOverhang = 0.5;

/// Split at the first of `separators` that the line has, or else at blanks. Quotes are removed.
Fields fieldsOf(llvm::StringRef line, llvm::StringRef separators) {
  const auto *separator = llvm::find_if(separators, [&](char it) { return line.contains(it); });
  std::istringstream stream(line.str());
  Fields fields;
  for (std::string field, rest; !stream.eof();
       fields.push_back(llvm::StringRef(field).trim().str())) {
    field.clear();
    bool blanks = separator == separators.end();
    bool quoted = blanks || stream.peek() == '"';
    if (quoted)
      stream >> std::quoted(field, '"', '\0');
    if (!blanks)
      std::getline(stream, quoted ? rest : field, *separator);
  }
  return fields;
}

/// Whether it is a title or the columns' names. A row with a fault must not pass for one.
bool isHeading(const Fields &fields) {
  auto looksNumeric = [](llvm::StringRef field) {
    field = field.ltrim("+-.");
    return !field.empty() && llvm::isDigit(field.front());
  };
  return !looksNumeric(fields[0]) && llvm::count_if(fields, looksNumeric) < 2 &&
         !llvm::is_contained(fields[0], '\0');
}

double numberOf(llvm::StringRef field, const LabelLine &line) {
  double number = 0;
  if (field.empty() || field.getAsDouble(number) || !std::isfinite(number))
    line.refuse(std::format("has '{}' where a number belongs", field.take_front(20).str()),
                "write classes as numbers from 0, and fractions with a point");
  return number;
}

int64_t classOf(llvm::StringRef field, const LabelLine &line, int64_t classes) {
  double label = numberOf(field, line);
  if (label != std::floor(label) || label < 0 || label >= static_cast<double>(classes))
    line.refuse(std::format("has the class {}, and the model has {} classes", label, classes),
                "number the classes from 0, in the model's order");
  return static_cast<int64_t>(label);
}

Rect checked(const Rect &box, const LabelLine &line, const char *fix) {
  if (box.right < box.left || box.bottom < box.top)
    line.refuse("has a box of negative size", fix);
  return box;
}

Rect yoloBox(llvm::ArrayRef<std::string> fields, const LabelLine &line) {
  const char *fix = "write class x y width height, in shares of the photo's sides from 0 to 1";
  if (fields.size() < 4)
    line.refuse("is not a class and a box", fix);
  std::vector<double> values;
  // An odd one at the end is a confidence.
  for (const std::string &field : fields.drop_back(fields.size() % 2)) {
    values.push_back(numberOf(field, line));
    if (values.back() < -kOverhang || values.back() > 1 + kOverhang)
      line.refuse(std::format("has {}, which is not a share of the photo's side", field), fix);
  }
  if (values.size() == 4)
    return checked(Rect::around(values[0], values[1], values[2], values[3]), line, fix);
  Rect box{values[0], values[1], values[0], values[1]};
  for (size_t i = 2; i < values.size(); i += 2)
    box = {std::min(box.left, values[i]), std::min(box.top, values[i + 1]),
           std::max(box.right, values[i]), std::max(box.bottom, values[i + 1])};
  return box;
}

/// Where the file, the class, x1, y1, x2 and y2 stand in a row.
using Columns = std::array<size_t, 6>;
constexpr const char *kTableFix =
    "write file, class, x1, y1, x2 and y2 with tabs between, and the corners in pixels";

Columns columnsOf(Fields header, const LabelLine &line) {
  static const std::array<Fields, 6> spellings = {
      {{"file", "filename", "image", "imagename", "imagepath", "path", "photo", "name"},
       {"class", "classid", "label", "category"},
       {"x1", "xmin", "left"},
       {"y1", "ymin", "top"},
       {"x2", "xmax", "right"},
       {"y2", "ymax", "bottom"}}};
  for (std::string &name : header) {
    name = llvm::StringRef(name).lower();
    std::erase_if(name, std::not_fn(llvm::isAlnum));
  }
  Columns columns;
  for (auto [column, names] : llvm::zip(columns, spellings)) {
    auto name = std::ranges::find_first_of(names, header);
    if (name == names.end())
      line.refuse(std::format("is a header with no column '{}'", names[0]), kTableFix);
    column = llvm::find(header, *name) - header.begin();
  }
  return columns;
}

} // namespace

PhotoLabels parseYoloLabels(llvm::StringRef text, int64_t classes) {
  PhotoLabels labels{.normalised = true};
  for (const LabelLine &line : labelLines(text)) {
    Fields fields = fieldsOf(line.text, ";,");
    if (labels.objects.empty() && isHeading(fields))
      continue;
    labels.objects.push_back(
        {yoloBox(llvm::ArrayRef(fields).drop_front(), line), classOf(fields[0], line, classes)});
  }
  return labels;
}

LabelsByName parseBoxTable(llvm::StringRef text, int64_t classes) {
  LabelsByName labels;
  Columns columns = {0, 1, 2, 3, 4, 5};
  double furthest = 0;
  for (const LabelLine &line : labelLines(text)) {
    Fields fields = fieldsOf(line.text, "\t;,");
    if (labels.empty() && isHeading(fields)) {
      if (fields.size() >= columns.size())
        columns = columnsOf(fields, line);
      continue;
    }
    if (fields.size() <= std::ranges::max(columns))
      line.refuse("is not a file, a class and a box", kTableFix);
    auto corner = [&](int index) { return numberOf(fields[columns[2 + index]], line); };
    Rect box = checked({corner(0), corner(1), corner(2), corner(3)}, line, kTableFix);
    furthest = std::max({furthest, box.right, box.bottom});
    labels[fields[columns[0]]].objects.push_back({box, classOf(fields[columns[1]], line, classes)});
  }
  if (labels.empty() || furthest <= 1 + kOverhang)
    throw Error("it has no boxes in pixels", labels.empty() ? "" : "all lie within the first pixel",
                kTableFix);
  return labels;
}

} // namespace dx
