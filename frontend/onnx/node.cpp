#include "frontend/onnx/node.h"

namespace dx {

void Node::require(bool holds, const std::string &cause) {
  if (!holds)
    throw Error("the NPU cannot run it", cause, "change the model, or cut it before this node");
}

Dims Node::shape(size_t input) const {
  require(has(input), std::format("it has no input {}", input));
  return inputs_[input].shape();
}

mlir::Value Node::input(size_t index) {
  require(has(index), std::format("it has no input {}", index));
  if (!isKnown(index))
    return inputs_[index].value;
  require(inputs_[index].constant.size() > 0, std::format("its input {} is empty", index));
  return constant(inputs_[index].constant.cast(DType::F32));
}

Tensor Node::known(size_t input) const {
  require(isKnown(input), std::format("its input {} is not known at compile time", input));
  return inputs_[input].constant;
}

float Node::knownScalar(size_t input, float fallback) const {
  if (!has(input))
    return fallback;
  require(known(input).size() == 1, std::format("its input {} is not a single value", input));
  return known(input).toVector<float>()[0];
}

const onnx::AttributeProto *Node::find(const char *name) const {
  for (const onnx::AttributeProto &attribute : proto_.attribute())
    if (attribute.name() == name)
      return &attribute;
  auto declared = schema_.attributes().find(name);
  bool hasDefault =
      declared != schema_.attributes().end() && declared->second.default_value.has_type();
  return hasDefault ? &declared->second.default_value : nullptr;
}

int64_t Node::integer(const char *name, int64_t fallback) const {
  return hasAttribute(name) ? find(name)->i() : fallback;
}

float Node::real(const char *name, float fallback) const {
  return hasAttribute(name) ? find(name)->f() : fallback;
}

std::string Node::text(const char *name, const char *fallback) const {
  return hasAttribute(name) ? find(name)->s() : fallback;
}

Dims Node::integers(const char *name, DimsRef fallback) const {
  return hasAttribute(name) ? Dims(find(name)->ints().begin(), find(name)->ints().end())
                            : Dims(fallback);
}

Dims Node::integers(const char *name, size_t input, DimsRef fallback) const {
  return has(input) ? Dims(known(input).cast(DType::I64).values<int64_t>())
                    : integers(name, fallback);
}

size_t Node::axisIn(int64_t axis, size_t rank) {
  auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    throw Error("it is not valid ONNX",
                std::format("it names axis {} of a tensor with {} axes", axis, rank),
                "export the model again");
  return axis < 0 ? axis + count : axis;
}

} // namespace dx
