#include "frontend/onnx/model.h"

#include "frontend/onnx/file_checks.h"
#include "runtime/onnx_types.h"
#include "support/error.h"

#include <onnx/inliner/inliner.h>

namespace dx {

OnnxModel OnnxModel::read(const Path &path, llvm::ArrayRef<std::string> kept) {
  auto file = readFile(path, "model");
  llvm::StringRef bytes = file->getBuffer();
  std::string summary = std::format("cannot read the model '{}'", path.string());
  if (bytes.empty())
    throw Error(summary, "the file is empty", "download or export it again");
  if (bytes.starts_with("version https://git-lfs"))
    throw Error(summary, "the file is a Git LFS pointer, and not the model itself",
                "run 'git lfs pull' where it came from");
  OnnxModel model{.folder = std::filesystem::absolute(path).parent_path(),
                  .hash = contentHash(bytes)};
  bool parsed = model.proto.ParseFromString(std::string_view(bytes));
  if (!parsed && isNestedTooDeeply(bytes))
    throw Error(summary, "its branches and loops are nested more than 30 deep",
                "export it with less nesting");
  if (!parsed || !model.proto.has_graph() || model.proto.opset_import().empty())
    throw Error(summary, "the file is cut short, or is not an ONNX model",
                "download or export it again");
  concerning(path.string(), [&] {
    checkNodeCount(model.proto);
    model.dataFiles = externalDataOf(model.proto, path);
  });
  auto &functions = *model.proto.mutable_functions();
  functions.erase(llvm::remove_if(functions,
                                  [&](const onnx::FunctionProto &function) {
                                    return llvm::is_contained(kept, function.domain() + "." +
                                                                        function.name());
                                  }),
                  functions.end());
  try {
    if (!model.proto.functions().empty())
      onnx::inliner::InlineLocalFunctions(model.proto);
  } catch (const std::exception &error) {
    throw Error(summary, std::format("its functions cannot be inlined: {}", error.what()),
                "export it without functions");
  }
  return model;
}

int OnnxModel::opset(const std::string &domain) const {
  for (const onnx::OperatorSetIdProto &entry : proto.opset_import())
    if (entry.domain() == domain || (isStandardDomain(entry.domain()) && isStandardDomain(domain)))
      return static_cast<int>(entry.version());
  return 0;
}

OnnxSession OnnxModel::session() && {
  Path beside = folder;
  return {std::move(*this).serialize(), beside};
}

std::string OnnxModel::serialize() && {
  // What the linked ONNX Runtime loads. Later versions change ops only by adding types.
  constexpr int64_t newestIr = 10;
  constexpr int64_t newestOpset = 24;
  proto.set_ir_version(std::min(proto.ir_version(), newestIr));
  for (onnx::OperatorSetIdProto &entry : *proto.mutable_opset_import())
    if (isStandardDomain(entry.domain()))
      entry.set_version(std::min(entry.version(), newestOpset));
  return std::exchange(proto, {}).SerializeAsString();
}

static Tensor readExternal(const onnx::TensorProto &tensor, DimsRef shape, const Path &folder) {
  Path location;
  uint64_t offset = 0;
  for (const onnx::StringStringEntryProto &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = Path(entry.value()).lexically_normal();
    if (entry.key() == "offset" && llvm::StringRef(entry.value()).getAsInteger(10, offset))
      throw Error("the offset of its external data is not a number");
  }
  if (location.empty() || location.is_absolute() || *location.begin() == "..")
    throw Error("its external data lies outside the model's folder",
                std::format("its location is '{}'", location.string()),
                "save the model with its data beside it");
  auto file = readFile(folder / location, "external data");
  llvm::StringRef bytes =
      file->getBuffer().substr(offset, product(shape) * onnxElementBytes(tensor.data_type()));
  // Floats stay in the file's mapping, so that a huge model does not have to fit memory twice.
  if (tensor.data_type() == onnx::TensorProto::FLOAT && offset % sizeof(float) == 0 &&
      llvm::all_of(shape, [](int64_t size) { return size > 0; }) &&
      bytes.size() == product(shape) * sizeof(float))
    return {DType::F32, Layout::rowMajor(shape), bytes.data(), file};
  return concerning("in '" + location.string() + "'",
                    [&] { return fromOnnxBytes(tensor.data_type(), shape, bytes); });
}

/// The bytes of numbers that are listed one by one, each in a field that may be wider than it.
template <class T>
static std::string packed(const google::protobuf::RepeatedField<T> &values, size_t width) {
  std::string bytes;
  for (const T &value : values)
    bytes.append(reinterpret_cast<const char *>(&value), std::min(width, sizeof value));
  return bytes;
}

Tensor OnnxModel::tensorOf(const onnx::TensorProto &tensor) const {
  return concerning(std::format("tensor '{}'", tensor.name()), [&] {
    Dims shape(tensor.dims().begin(), tensor.dims().end());
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
      return readExternal(tensor, shape, folder);
    if (tensor.has_raw_data())
      return fromOnnxBytes(tensor.data_type(), shape, tensor.raw_data());
    size_t width = onnxElementBytes(tensor.data_type());
    return fromOnnxBytes(tensor.data_type(), shape,
                         packed(tensor.float_data(), width) + packed(tensor.double_data(), width) +
                             packed(tensor.int32_data(), width) +
                             packed(tensor.int64_data(), width) +
                             packed(tensor.uint64_data(), width));
  });
}

} // namespace dx
