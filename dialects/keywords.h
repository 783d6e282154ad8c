#pragma once

#include "targets/command.h"

#include "mlir/IR/OpImplementation.h"

namespace dx {

constexpr int kStorageTypes = static_cast<int>(DType::I64) + 1;

/// Reads the one of an enum's first `count` values that `nameOf` spells as the next keyword.
template <class Enum>
mlir::FailureOr<Enum> parseKeyword(mlir::AsmParser &parser, int count) {
  for (int value = 0; value < count; ++value)
    if (succeeded(parser.parseOptionalKeyword(nameOf(static_cast<Enum>(value)))))
      return static_cast<Enum>(value);
  return parser.emitError(parser.getCurrentLocation(), "expected a keyword such as '")
         << nameOf(Enum{}) << "'";
}

} // namespace dx
