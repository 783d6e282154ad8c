// The ONNX ops that run on the NPU. Each file beside this one adds a family of them.
#pragma once

#include "frontend/onnx/node.h"

#include <map>

namespace dx {

enum class Gives : uint8_t {
  /// On integers, the op is left to the host.
  Reals,
  /// Its integers and booleans are exact.
  AnyType,
  /// The same, and it leaves nothing to run.
  NoWork,
};

struct Converter {
  std::function<Results(Node &)> convert;
  Gives gives = Gives::Reals;
  /// For the manual: what a node must keep to, or else run on the host.
  const char *limits = "";
};

/// By op type, after its domain and a dot if that is not ONNX's own.
using Converters = std::map<std::string, Converter>;

const Converters &converters();
const Converter *findConverter(const onnx::NodeProto &node);

void addActivations(Converters &converters);
void addArithmetic(Converters &converters);
void addAttention(Converters &converters);
void addEinsum(Converters &converters);
void addIndexing(Converters &converters);
void addLogic(Converters &converters);
void addMovement(Converters &converters);
void addNorms(Converters &converters);
void addProducts(Converters &converters);
void addQuantized(Converters &converters);
void addRecurrent(Converters &converters);
void addReductions(Converters &converters);
void addResize(Converters &converters);
void addWindows(Converters &converters);

} // namespace dx
