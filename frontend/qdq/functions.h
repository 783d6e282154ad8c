#pragma once

#include "frontend/qdq/writer.h"
#include "support/formula.h"

namespace dx::qdq {

/// The ONNX op for a function of formulas or for a way to combine, which differ only by a capital.
std::string opNamed(llvm::StringRef function);

/// Writes a function of `input`, which has this shape, with ONNX's own ops for usual activations.
std::string writeFunction(Writer &writer, const Formula &function, const std::string &input,
                          DimsRef shape);

} // namespace dx::qdq
