#include "frontend/onnx/node.h"

#include "frontend/onnx/ops/table.h"
#include "runtime/onnx_types.h"
#include "support/limits.h"

#include <onnx/defs/schema.h>

namespace dx {

bool isReal(int type) { return hasDType(type) && dtypeOfOnnx(type) == DType::F32; }

npu::Encoding wholeEncodingOf(int type) {
  if (type == onnx::TensorProto::UINT16)
    return npu::Encoding::whole(0, UINT16_MAX);
  DType nearest = dtypeOfOnnx(type) == DType::I64 ? DType::I32 : dtypeOfOnnx(type);
  return npu::Encoding::whole(lowestOf(nearest), highestOf(nearest));
}

Node::Node(const npu::GraphBuilder &builder, const onnx::NodeProto &proto, int opset,
           std::vector<Imported> inputs)
    : GraphBuilder(builder), proto_(proto), opset_(opset),
      schema_(isStandardDomain(proto.domain())
                  ? onnx::OpSchemaRegistry::Schema(proto.op_type(), opset)
                  : nullptr),
      inputs_(std::move(inputs)) {}

std::vector<Imported> Node::convert() {
  const Converter *converter = findConverter(proto_);
  require(converter != nullptr, "the NPU does not have this op");
  // The NPU saturates where ONNX's integers wrap, and has no exact division.
  require(converter->gives != Gives::Reals || isReal(outputType(0)), "it computes with integers");
  Results results = converter->convert(*this);
  std::vector<Imported> outputs;
  for (auto [index, value] : llvm::enumerate(results)) {
    int type = results.type != 0 ? results.type : outputType(index);
    Tensor constant = npu::constantOf(value);
    outputs.push_back(constant ? Imported{constant.cast(dtypeOfOnnx(type)).clone(), nullptr, type}
                               : Imported{{}, value, type});
  }
  return outputs;
}

int Node::outputType(size_t output) const {
  if (!schema_)
    return type(0);
  auto formal = [](const auto &list, size_t i) -> auto & {
    return list[std::min(i, list.size() - 1)];
  };
  const onnx::OpSchema::FormalParameter &result = formal(schema_->outputs(), output);
  for (size_t i = 0; i < inputs_.size(); ++i)
    if (has(i) && formal(schema_->inputs(), i).GetTypeStr() == result.GetTypeStr())
      return type(i);
  // The only one allowed is spelt as in "tensor(bool)".
  llvm::StringRef only = result.GetTypes().size() == 1 ? (*result.GetTypes().begin())->c_str() : "";
  onnx::TensorProto::DataType allowed = onnx::TensorProto::FLOAT;
  std::ignore =
      onnx::TensorProto::DataType_Parse(only.split('(').second.rtrim(')').upper(), &allowed);
  return allowed;
}

mlir::Value Node::as(const std::string &op, std::vector<Imported> inputs) const {
  onnx::NodeProto other = proto_;
  other.set_op_type(op);
  other.clear_domain();
  Node node(*this, other, opset_, std::move(inputs));
  return findConverter(other)->convert(node).front();
}

int Node::version() const { return schema_ ? schema_->since_version() : opset_; }

void Node::require(bool holds, const std::string &reason) {
  if (!holds)
    throw Unsupported(reason);
}

const Imported &Node::imported(size_t input) const {
  if (!has(input))
    throw Error("it is not valid ONNX", std::format("it has no input {}", input),
                "export the model again");
  return inputs_[input];
}

mlir::Value Node::input(size_t index) {
  if (!isKnown(index))
    return imported(index).value;
  Tensor values = known(index).cast(DType::F32);
  require(values.size() > 0, std::format("its input {} is empty", index));
  require(isReal(type(index)) ||
              llvm::all_of(values.values<float>(), [](float x) { return std::abs(x) < 0x1p24F; }),
          std::format("its input {} has integers of more than 24 bits", index));
  return constant(values);
}

Tensor Node::known(size_t input) const {
  bool named = schema_ && input < schema_->inputs().size();
  require(isKnown(input), std::format("its input {} is not known at compile time",
                                      named ? "'" + schema_->inputs()[input].GetName() + "'"
                                            : std::to_string(input)));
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
  if (!schema_)
    return nullptr;
  auto declared = schema_->attributes().find(name);
  bool hasDefault =
      declared != schema_->attributes().end() && declared->second.default_value.has_type();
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

std::vector<std::string> Node::texts(const char *name) const {
  return hasAttribute(name)
             ? std::vector(find(name)->strings().begin(), find(name)->strings().end())
             : std::vector<std::string>();
}

std::vector<float> Node::reals(const char *name, size_t input) const {
  if (hasAttribute(name))
    return {find(name)->floats().begin(), find(name)->floats().end()};
  return has(input) ? known(input).toVector<float>() : std::vector<float>();
}

/// Converters make tables with an entry for each position, before any result's size is checked.
static Dims checkingLengths(const char *name, Dims values) {
  constexpr int64_t longest = 1 << 24;
  bool areLengths = llvm::is_contained(
      {"kernel_shape", "strides", "dilations", "pads", "output_padding", "output_shape", "sizes"},
      llvm::StringRef(name));
  if (areLengths &&
      llvm::any_of(values, [](int64_t length) { return length > longest || length < -longest; }))
    throw Error(std::format("its '{}' is too large", name), "the limit for a length is 2^24",
                "export the model again");
  return values;
}

Dims Node::integers(const char *name, DimsRef fallback) const {
  return hasAttribute(name)
             ? checkingLengths(name, Dims(find(name)->ints().begin(), find(name)->ints().end()))
             : Dims(fallback);
}

Dims Node::integers(const char *name, size_t input, DimsRef fallback) const {
  return has(input) ? checkingLengths(name, Dims(known(input).cast(DType::I64).values<int64_t>()))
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

Dims Node::axesIn(DimsRef axes) const {
  if (axes.empty())
    return identityOrder(rank());
  return Dims(llvm::map_range(
      axes, [&](int64_t axis) { return static_cast<int64_t>(axisIn(axis, rank())); }));
}

mlir::Value Node::tabulated(DimsRef shape, llvm::function_ref<double(DimsRef)> entry) {
  checkSize("one of its tables", shape);
  Tensor tensor(DType::F32, shape);
  Dims index(shape.size(), 0);
  for (float &value : tensor.values<float>()) {
    value = static_cast<float>(entry(index));
    nextIndex(index, shape);
  }
  return constant(tensor);
}

} // namespace dx
