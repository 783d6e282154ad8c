#pragma once

#include <google/protobuf/message.h>

#include <optional>

namespace dx {

/// Reads a file in protobuf's text format, as far as it can. Gives the first error, with its place.
std::optional<std::string> parseTextFormat(std::string_view bytes,
                                           google::protobuf::Message &message);

} // namespace dx
