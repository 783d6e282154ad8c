#include "targets/text_format.h"

#include "support/text.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <format>

namespace dx {
namespace {

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, absl::string_view message) override {
    if (text.empty())
      text = std::format("line {}, column {}: {}", line + 1, column + 1, std::string(message));
  }
  std::string text;
};

} // namespace

std::optional<std::string> parseTextFormat(std::string_view bytes,
                                           google::protobuf::Message &message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  return parser.ParseFromString(decodeText(bytes), &message) ? std::nullopt
                                                             : std::optional(error.text);
}

} // namespace dx
