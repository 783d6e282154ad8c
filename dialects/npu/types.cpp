#include "dialects/npu/types.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace dx::npu {

/// Constants up to this size are written out in the IR, where a reader can see them.
static constexpr int64_t kLargestInlineConstant = 16;

DType dtypeOf(Type type) {
  type = getElementTypeOrSelf(type);
  bool isUnsigned = type.isUnsignedInteger();
  if (auto quantized = dyn_cast<quant::QuantizedType>(type)) {
    isUnsigned = !quantized.isSigned();
    type = quantized.getStorageType();
  }
  if (type.isF32())
    return DType::F32;
  unsigned bits = type.getIntOrFloatBitWidth();
  return bits <= 8    ? (isUnsigned ? DType::U8 : DType::I8)
         : bits <= 16 ? DType::I16
         : bits <= 32 ? DType::I32
                      : DType::I64;
}

Encoding Encoding::whole(int64_t low, int64_t high) {
  // Zero is held too, as in every encoding.
  low = std::min<int64_t>(low, 0);
  for (DType storage : {DType::U8, DType::I16})
    if (high <= low + highestOf(storage) - lowestOf(storage) &&
        low >= lowestOf(storage) - highestOf(storage))
      return {storage, {1}, {static_cast<int32_t>(lowestOf(storage) - low)}};
  return {DType::I32, {1}, {0}};
}

Encoding Encoding::of(Type type) {
  type = getElementTypeOrSelf(type);
  if (auto uniform = dyn_cast<quant::UniformQuantizedType>(type))
    return {dtypeOf(type), {uniform.getScale()}, {static_cast<int32_t>(uniform.getZeroPoint())}};
  auto perAxis = cast<quant::UniformQuantizedPerAxisType>(type);
  return {dtypeOf(type),
          perAxis.getScales(),
          {perAxis.getZeroPoints().begin(), perAxis.getZeroPoints().end()}};
}

std::pair<double, double> Encoding::range() const {
  double low = 0;
  double high = 0;
  for (auto [scale, zero] : llvm::zip(scales, zeros)) {
    low = std::min(low, scale * static_cast<double>(lowestOf(storage) - zero));
    high = std::max(high, scale * static_cast<double>(highestOf(storage) - zero));
  }
  return {low, high};
}

Encoding Encoding::slice(const Box &box) const {
  if (isUniform())
    return *this;
  return pick(llvm::to_vector(llvm::seq(box.origin.back(), box.origin.back() + box.shape.back())));
}

Encoding Encoding::pick(DimsRef channels) const {
  Encoding result{storage};
  for (int64_t channel : channels) {
    result.scales.push_back(scale(channel));
    result.zeros.push_back(zero(channel));
  }
  bool alike = llvm::all_equal(result.scales) && llvm::all_equal(result.zeros);
  return alike ? Encoding{storage, {result.scales[0]}, {result.zeros[0]}} : result;
}

bool Encoding::matches(const Encoding &other) const {
  int64_t channels = std::max(std::ssize(scales), std::ssize(other.scales));
  return storage == other.storage && llvm::all_of(llvm::seq(channels), [&](int64_t c) {
           return scale(c) == other.scale(c) && zero(c) == other.zero(c);
         });
}

RankedTensorType Encoding::type(MLIRContext *context, DimsRef shape,
                                std::optional<int> axis) const {
  unsigned flags = storage == DType::U8 ? 0 : quant::QuantizationFlags::Signed;
  Type integer = IntegerType::get(context, 8 * bytesOf(storage));
  Type real = Float32Type::get(context);
  if (isUniform())
    return RankedTensorType::get(
        shape, quant::UniformQuantizedType::get(flags, integer, real, scales[0], zeros[0],
                                                lowestOf(storage), highestOf(storage)));
  return RankedTensorType::get(
      shape, quant::UniformQuantizedPerAxisType::get(
                 flags, integer, real, scales, std::vector<int64_t>(zeros.begin(), zeros.end()),
                 axis.value_or(shape.size() - 1), lowestOf(storage), highestOf(storage)));
}

Tensor tensorOf(ElementsAttr elements) {
  DType type = dtypeOf(elements.getType());
  DimsRef shape = elements.getShapedType().getShape();
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    return {type, Layout::rowMajor(shape), resource.getData().data()};
  auto dense = cast<DenseElementsAttr>(elements);
  Layout layout = dense.isSplat() ? broadcasted(Layout(), shape) : Layout::rowMajor(shape);
  return Tensor(type, layout, dense.getRawData().data()).clone();
}

Tensor constantOf(Value value) {
  auto constant = value ? value.getDefiningOp<ConstantOp>() : nullptr;
  if (!constant)
    return {};
  Tensor tensor = tensorOf(constant.getValue());
  return dtypeOf(value) == tensor.type()
             ? tensor
             : Tensor(dtypeOf(value), tensor.layout(), tensor.data()).clone();
}

ElementsAttr attributeOf(MLIRContext *context, const Tensor &tensor) {
  auto sign = tensor.type() == DType::U8 ? IntegerType::Unsigned : IntegerType::Signless;
  Type element = tensor.type() == DType::F32
                     ? Type(Float32Type::get(context))
                     : IntegerType::get(context, 8 * bytesOf(tensor.type()), sign);
  auto type = RankedTensorType::get(tensor.shape(), element);
  Tensor dense = tensor.ownsMemory() ? tensor.dense() : tensor.clone();
  ArrayRef<char> bytes(dense.bytes().data(), dense.bytes().size());
  if (tensor.size() <= kLargestInlineConstant)
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  AsmResourceBlob blob(
      bytes, bytesOf(tensor.type()), [dense](void *, size_t, size_t) {},
      /*dataIsMutable=*/false);
  return DenseResourceElementsAttr::get(
      type, context->getOrLoadDialect<NpuDialect>()->nextBlobName(), std::move(blob));
}

Tensor rowsOf(ResizeOp op) {
  Tensor weights = constantOf(op.getWeights()).cast(DType::I32);
  return concatenate(
      {Tensor::of(op.getPositions(), {weights.size(0), 1}).cast(DType::I32), weights}, 1);
}

void renumberBlobs(Operation *module) {
  int64_t count = 0;
  DenseMap<Attribute, DenseResourceElementsAttr> renamed;
  module->walk([&](ConstantOp op) {
    auto old = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    if (old && !renamed.contains(old))
      renamed[old] =
          DenseResourceElementsAttr::get(old.getType(), std::format("constant{}", count++),
                                         std::move(*old.getRawHandle().getBlob()));
    if (old)
      op.setValueAttr(renamed[old]);
  });
}

void releaseUnusedBlobs(ArrayRef<Operation *> modules) {
  DenseSet<StringRef> used;
  AttrTypeWalker walker;
  walker.addWalk(
      [&](DenseResourceElementsAttr blob) { used.insert(blob.getRawHandle().getKey()); });
  for (Operation *module : modules)
    module->walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  auto &blobs = DenseResourceElementsHandle::getManagerInterface(modules[0]->getContext());
  std::vector<std::string> unused;
  blobs.getBlobManager().getBlobMap([&](const auto &entries) {
    for (const auto &entry : entries)
      if (!used.contains(entry.getKey()))
        unused.emplace_back(entry.getKey());
  });
  for (const std::string &name : unused)
    blobs.update(name, AsmResourceBlob());
}

static void setStorage(proto::Port &port, Type type) {
  Dims shape(cast<RankedTensorType>(type).getShape());
  if (port.channels_last())
    shape = permuted(shape, inverseOrder(channelsLastOrder(shape.size())));
  for (int64_t size : shape)
    port.add_shape(std::max<int64_t>(size, -1));
  port.set_on_host(isOnHost(type));
  port.set_storage(static_cast<proto::ElementType>(dtypeOf(type)));
  if (dtypeOf(type) != DType::F32) {
    Encoding encoding = Encoding::of(type);
    port.mutable_scale()->Assign(encoding.scales.begin(), encoding.scales.end());
    port.mutable_zero_point()->Assign(encoding.zeros.begin(), encoding.zeros.end());
  }
}

proto::Port portOf(Type type, DictionaryAttr attributes) {
  attributes = attributes ? attributes : DictionaryAttr::get(type.getContext());
  proto::Port port;
  if (auto name = attributes.getAs<StringAttr>(kName))
    port.set_name(name.str());
  proto::ElementType own = proto::F32;
  if (auto name = attributes.getAs<StringAttr>(kType);
      name && proto::ElementType_Parse(name.strref().upper(), &own))
    port.set_type(own);
  if (auto offset = attributes.getAs<DenseF32ArrayAttr>(kOffset))
    port.mutable_offset()->Assign(offset.asArrayRef().begin(), offset.asArrayRef().end());
  port.set_channels_last(attributes.contains(kChannelsLast));
  setStorage(port, type);
  return port;
}

proto::HostGraph hostGraphOf(HostOp op) {
  proto::HostGraph graph;
  // The verifier has parsed it before.
  std::ignore = graph.ParseFromString(std::string_view(op.getGraph()));
  auto operand = op.getInputs().begin();
  for (proto::Port &port : *graph.mutable_inputs())
    if (!port.on_host())
      setStorage(port, (*operand++).getType());
  for (auto [port, type] : llvm::zip(*graph.mutable_outputs(), op.getResultTypes()))
    setStorage(port, type);
  return graph;
}

google::protobuf::RepeatedPtrField<proto::Port> inputPorts(func::FuncOp function) {
  google::protobuf::RepeatedPtrField<proto::Port> ports;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    ports.Add(portOf(type, function.getArgAttrDict(index)));
  return ports;
}

google::protobuf::RepeatedPtrField<proto::Port> outputPorts(func::FuncOp function) {
  google::protobuf::RepeatedPtrField<proto::Port> ports;
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    ports.Add(portOf(type, function.getResultAttrDict(index)));
  return ports;
}

} // namespace dx::npu
