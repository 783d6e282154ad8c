#include "dialects/atom/ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialects/atom/dialect.cpp.inc"
#include "dialects/atom/interfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/atom/types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/atom/attributes.cpp.inc"

llvm::hash_code dx::hash_value(const Layout &layout) {
  return llvm::hash_combine(DimsRef(layout.shape()), DimsRef(layout.strides()));
}

namespace dx::atom {

void AtomDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/atom/types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/atom/attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/atom/ops.cpp.inc"
      >();
}

static ParseResult parseTuple(AsmParser &parser, Dims &values) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                        [&] { return parser.parseInteger(values.emplace_back()); });
}

Attribute LayoutAttr::parse(AsmParser &parser, Type /*type*/) {
  Dims shape;
  Dims strides;
  if (parseTuple(parser, shape) || parser.parseColon() || parseTuple(parser, strides))
    return {};
  if (shape.size() == strides.size())
    return get(parser.getContext(), Layout(shape, strides));
  parser.emitError(parser.getNameLoc(), "a layout needs a stride for each size");
  return {};
}

void LayoutAttr::print(AsmPrinter &printer) const { printer << getValue().str(); }

} // namespace dx::atom
