#include "dialects/npu/annotations.h"

#include "dialects/diagnostics.h"

using namespace mlir;

namespace dx::npu {

static func::FuncOp ownerOf(BlockArgument argument) {
  return cast<func::FuncOp>(argument.getOwner()->getParentOp());
}

static DictionaryAttr attributesOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return ownerOf(argument).getArgAttrDict(argument.getArgNumber());
  if (auto host = value.getDefiningOp<HostOp>())
    return cast<DictionaryAttr>(host.getAnnotations()[cast<OpResult>(value).getResultNumber()]);
  return value.getDefiningOp()->getDiscardableAttrDictionary();
}

template <class T>
static T annotation(Value value, StringRef name) {
  DictionaryAttr attributes = attributesOf(value);
  return attributes ? attributes.getAs<T>(name) : nullptr;
}

/// With no attribute, removes the one of that name.
static void annotate(Value value, StringRef name, Attribute attribute) {
  NamedAttrList list(attributesOf(value));
  attribute ? list.set(name, attribute) : list.erase(name);
  DictionaryAttr attributes = list.getDictionary(value.getContext());
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    ownerOf(argument).setArgAttrs(argument.getArgNumber(), attributes);
  } else if (auto host = value.getDefiningOp<HostOp>()) {
    SmallVector<Attribute> all(host.getAnnotations().getValue());
    all[cast<OpResult>(value).getResultNumber()] = attributes;
    host.setAnnotationsAttr(ArrayAttr::get(value.getContext(), all));
  } else {
    value.getDefiningOp()->setDiscardableAttrs(attributes);
  }
}

RangeAttr rangeOf(Value value) { return annotation<RangeAttr>(value, kRange); }

int bitsOf(Value value) {
  if (auto type = annotation<TypeAttr>(value, kEncoding))
    return static_cast<int>(8 * bytesOf(dtypeOf(type.getValue())));
  auto bits = annotation<IntegerAttr>(value, kBits);
  return bits ? static_cast<int>(bits.getInt()) : 8;
}

std::optional<Encoding> fixedEncodingOf(Value value) {
  auto type = annotation<TypeAttr>(value, kEncoding);
  return type ? std::optional(Encoding::of(type.getValue())) : std::nullopt;
}

bool isPinned(Value value) {
  return annotation<Attribute>(value, kBits) || annotation<Attribute>(value, kEncoding);
}

void setRange(Value value, double low, double high) {
  constexpr double largest = std::numeric_limits<float>::max();
  setRanges(value, static_cast<float>(std::max(low, -largest)),
            static_cast<float>(std::min(high, largest)));
}

void setRanges(Value value, ArrayRef<float> low, ArrayRef<float> high) {
  Builder builder(value.getContext());
  annotate(value, kRange,
           builder.getAttr<RangeAttr>(builder.getDenseF32ArrayAttr(low),
                                      builder.getDenseF32ArrayAttr(high)));
}

void setBits(Value value, int bits) {
  annotate(value, kBits, Builder(value.getContext()).getI64IntegerAttr(bits));
}

void fixEncoding(Value value, const Encoding &encoding) {
  annotate(value, kEncoding,
           TypeAttr::get(encoding.type(value.getContext(), shapeOf(value)).getElementType()));
}

void removeAnnotations(Value value) {
  for (StringRef name : {kRange, kBits, kEncoding, kMeasures})
    annotate(value, name, nullptr);
}

DictionaryAttr measuresOf(Value value) { return annotation<DictionaryAttr>(value, kMeasures); }

Tensor measureOf(Value value, StringRef name) {
  DictionaryAttr measures = measuresOf(value);
  auto elements = measures ? measures.getAs<ElementsAttr>(name) : nullptr;
  return elements ? tensorOf(elements) : Tensor();
}

void setMeasure(Value value, StringRef name, const Tensor &tensor) {
  NamedAttrList list(measuresOf(value));
  tensor ? list.set(name, attributeOf(value.getContext(), tensor)) : list.erase(name);
  annotate(value, kMeasures, list.empty() ? nullptr : list.getDictionary(value.getContext()));
}

StringRef tensorName(Value value) {
  auto name = annotation<StringAttr>(value, kTensor);
  return name ? name.getValue() : "";
}

static std::string plainName(Value value) {
  if (auto port = isa<BlockArgument>(value) ? annotation<StringAttr>(value, kName) : nullptr)
    return port.str();
  std::vector<std::string> nodes = nodeNames(value.getLoc());
  return (nodes.empty() ? "tensor" : nodes.back()) + (isAccumulator(value) ? ":sums" : "");
}

void nameTensors(func::FuncOp function) {
  SmallVector<Value> values = valuesOf(function);
  llvm::erase_if(values, [](Value value) { return value.getDefiningOp<ConstantOp>(); });
  // The plain name goes to the value that users can give a precision.
  std::ranges::stable_partition(values,
                                [](Value value) { return !onlyPicks(value.getDefiningOp()); });
  llvm::StringMap<int> counts;
  for (Value value : values) {
    std::string plain = plainName(value);
    std::string name = plain;
    while (counts.contains(name))
      name = std::format("{}#{}", plain, ++counts[plain]);
    counts[name] = 1;
    annotate(value, kTensor, StringAttr::get(value.getContext(), name));
  }
}

SmallVector<Value> valuesOf(func::FuncOp function) {
  SmallVector<Value> values(function.getArguments());
  for (Operation &op : function.getOps())
    llvm::append_range(values, op.getResults());
  llvm::erase_if(values, [](Value value) { return isOnHost(value.getType()); });
  return values;
}

} // namespace dx::npu
