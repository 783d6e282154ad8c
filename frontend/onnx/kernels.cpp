#include "frontend/onnx/kernels.h"

#include "support/limits.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace dx {

static llvm::json::Value jsonOf(const onnx::AttributeProto &attribute) {
  switch (attribute.type()) {
  case onnx::AttributeProto::INT:
    return attribute.i();
  case onnx::AttributeProto::FLOAT:
    return attribute.f();
  case onnx::AttributeProto::STRING:
    return llvm::json::isUTF8(attribute.s()) ? attribute.s() : llvm::json::fixUTF8(attribute.s());
  case onnx::AttributeProto::INTS:
    return llvm::json::Array(attribute.ints());
  case onnx::AttributeProto::FLOATS:
    return llvm::json::Array(attribute.floats());
  default:
    throw Error(std::format("a kernel cannot take the attribute '{}'", attribute.name()),
                "it is neither a number, a list of numbers nor a text");
  }
}

std::string qualifiedOp(const onnx::NodeProto &node) {
  return isStandardDomain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

Imported convertKernel(OpBuilder &builder, Location location, const onnx::NodeProto &node,
                       ArrayRef<Imported> inputs, const KernelSignature &signature) {
  SmallVector<Value> operands;
  SmallVector<Dims> shapes;
  for (const Imported &input : inputs) {
    if (!input || !isReal(input.type))
      throw Error("a kernel takes only tensors of reals, of fixed shapes");
    operands.push_back(input.constant
                           ? npu::GraphBuilder(builder, location).constant(input.constant)
                           : input.value);
    shapes.push_back(input.shape());
  }
  llvm::json::Object attributes;
  for (const onnx::AttributeProto &attribute : node.attribute())
    attributes[attribute.name()] = jsonOf(attribute);
  std::string settings = llvm::formatv("{0}", llvm::json::Value(std::move(attributes)));
  Dims shape = signature.shapeOf(shapes, settings);
  checkSize("its result", shape);
  Value result =
      builder.create<npu::KernelOp>(location, RankedTensorType::get(shape, builder.getF32Type()),
                                    operands, qualifiedOp(node), settings, nullptr);
  npu::setBits(result, signature.bits);
  return {.value = result};
}

} // namespace dx
