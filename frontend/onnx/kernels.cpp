#include "frontend/onnx/kernels.h"

#include "support/limits.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include <onnx/defs/schema.h>

using namespace mlir;

namespace dx {

/// JSON's own numbers lack infinity, and do not tell 2.0 from 2.
static llvm::json::Value tagged(double value) {
  return llvm::json::Object{{"$float", std::format("{}", value)}};
}

static llvm::json::Value jsonOf(const onnx::AttributeProto &attribute) {
  switch (attribute.type()) {
  case onnx::AttributeProto::INT:
    return attribute.i();
  case onnx::AttributeProto::FLOAT:
    return tagged(attribute.f());
  case onnx::AttributeProto::STRING:
    return llvm::json::isUTF8(attribute.s()) ? attribute.s() : llvm::json::fixUTF8(attribute.s());
  case onnx::AttributeProto::INTS:
    return llvm::json::Array(attribute.ints());
  case onnx::AttributeProto::FLOATS:
    return llvm::json::Array(llvm::map_range(attribute.floats(), tagged));
  default:
    throw Error(std::format("a kernel cannot take the attribute '{}'", attribute.name()),
                "it is neither a number, a list of numbers nor a text");
  }
}

/// With ONNX's defaults, which differ between opsets.
static std::string attributesOf(const onnx::NodeProto &node, int opset) {
  llvm::json::Object attributes;
  if (const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(qualifiedOp(node), opset))
    for (const auto &[name, attribute] : schema->attributes())
      if (attribute.default_value.has_type())
        attributes[name] = jsonOf(attribute.default_value);
  for (const onnx::AttributeProto &attribute : node.attribute())
    attributes[attribute.name()] = jsonOf(attribute);
  return llvm::formatv("{0}", llvm::json::Value(std::move(attributes)));
}

std::string qualifiedOp(const onnx::NodeProto &node) {
  return isStandardDomain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

Imported convertKernel(OpBuilder &builder, Location location, const onnx::NodeProto &node,
                       int opset, ArrayRef<Imported> inputs, const KernelSignature &signature) {
  SmallVector<Value> operands;
  SmallVector<Dims> shapes;
  for (const Imported &input : inputs) {
    if (!input || !isReal(input.type))
      throw Error("a kernel takes only tensors of reals, of fixed shapes, and none may be omitted");
    operands.push_back(input.constant
                           ? npu::GraphBuilder(builder, location).constant(input.constant)
                           : input.value);
    shapes.push_back(input.shape());
  }
  std::string settings = attributesOf(node, opset);
  Dims shape = signature.shapeOf(shapes, settings);
  if (product(shape) < 1)
    throw Error("its reference gives an empty result");
  checkSize("its result", shape);
  Value result =
      builder.create<npu::KernelOp>(location, RankedTensorType::get(shape, builder.getF32Type()),
                                    operands, qualifiedOp(node), settings, nullptr);
  npu::setBits(result, signature.bits);
  return {.value = result};
}

} // namespace dx
