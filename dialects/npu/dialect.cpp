#include "dialects/npu/ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

#include "dialects/npu/dialect.cpp.inc"
#include "dialects/npu/interfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/npu/attributes.cpp.inc"

namespace dx::npu {

void NpuDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/npu/attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/npu/ops.cpp.inc"
      >();
}

Attribute FormulaAttr::parse(AsmParser &parser, Type /*type*/) {
  SMLoc where = parser.getCurrentLocation();
  std::string text;
  if (parser.parseLess() || parser.parseString(&text) || parser.parseGreater())
    return {};
  if (std::optional<Formula> formula = Formula::parse(text))
    return get(parser.getContext(), *formula);
  parser.emitError(where, "not a formula of x: ") << text;
  return {};
}

void FormulaAttr::print(AsmPrinter &printer) const {
  printer << "<\"" << getValue().str() << "\">";
}

LogicalResult RangeAttr::verify(function_ref<InFlightDiagnostic()> emitError, DenseF32ArrayAttr low,
                                DenseF32ArrayAttr high) {
  auto ordered = [](float a, float b) { return std::isfinite(a) && std::isfinite(b) && a <= b; };
  if (low.empty() || !std::ranges::equal(low.asArrayRef(), high.asArrayRef(), ordered))
    return emitError() << "a range needs finite pairs of bounds, the low ones first";
  return success();
}

} // namespace dx::npu
