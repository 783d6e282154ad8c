#include "frontend/onnx/ops/table.h"

#include "frontend/onnx/importer.h"

#include <onnx/defs/schema.h>

namespace dx {

const Converters &converters() {
  static const Converters table = [] {
    Converters all;
    for (auto add : {addActivations, addArithmetic, addAttention, addEinsum, addIndexing, addLogic,
                     addMovement, addNorms, addProducts, addQuantized, addRecurrent, addReductions,
                     addResize, addWindows})
      add(all);
    return all;
  }();
  return table;
}

const Converter *findConverter(const onnx::NodeProto &node) {
  auto found = converters().find(
      isStandardDomain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type());
  return found == converters().end() ? nullptr : &found->second;
}

std::vector<OpSupport> opSupport() {
  std::map<std::string, OpSupport> ops;
  for (const onnx::OpSchema &schema : onnx::OpSchemaRegistry::get_all_schemas())
    if (isStandardDomain(schema.domain()))
      ops[schema.Name()] = {schema.Name(), Place::Host};
  for (const char *op : {"Constant", "Shape", "Size"})
    ops[op] = {op, Place::Folded, true};
  for (const auto &[op, converter] : converters())
    ops[op] = {op, converter.gives == Gives::NoWork ? Place::Folded : Place::Npu,
               converter.gives != Gives::Reals, converter.limits};
  std::vector<OpSupport> sorted;
  llvm::append_range(sorted, llvm::make_second_range(ops));
  return sorted;
}

} // namespace dx
