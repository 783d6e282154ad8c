#include "runtime/onnx_session.h"

#include "runtime/onnx_types.h"
#include "support/error.h"

#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <map>

namespace dx {

struct OnnxSession::State {
  explicit State(Ort::Session opened) : session(std::move(opened)) {
    for (auto [index, name] : llvm::enumerate(session.GetInputNames()))
      if (Ort::TypeInfo info = session.GetInputTypeInfo(index);
          info.GetONNXType() == ONNX_TYPE_TENSOR)
        inputTypes[name] = info.GetTensorTypeAndShapeInfo().GetElementType();
  }

  Ort::Session session;
  std::map<std::string, ONNXTensorElementDataType> inputTypes;
};

static Ort::Env &environment() {
  static Ort::Env env(ORT_LOGGING_LEVEL_FATAL, "dx_com");
  return env;
}

static Ort::SessionOptions options(const Path &folder) {
  Ort::SessionOptions result;
  result.SetIntraOpNumThreads(1);
  // Its rewrites break some valid models, and a reference must be right before it is fast.
  result.SetGraphOptimizationLevel(ORT_DISABLE_ALL);
  result.AddConfigEntry("session.model_external_initializers_file_folder_path", folder.c_str());
  // Without this, int8 sums saturate on CPUs that lack VNNI.
  result.AddConfigEntry("session.x64quantprecision", "1");
  return result;
}

template <class Body>
static auto translatingErrors(Body body) {
  try {
    return body();
  } catch (const Ort::Exception &error) {
    throw Error("ONNX Runtime cannot run it", error.what(),
                "check the model with onnx.checker, and export it again");
  }
}

OnnxSession::OnnxSession(std::string_view model, const Path &folder)
    : state_(translatingErrors([&] {
        return std::make_shared<State>(
            Ort::Session(environment(), model.data(), model.size(), options(folder)));
      })) {}

std::vector<OnnxSession::Inferred> OnnxSession::inferOutputs() const {
  std::vector<Inferred> outputs(state_->session.GetOutputCount());
  for (auto [index, output] : llvm::enumerate(outputs)) {
    Ort::TypeInfo info = state_->session.GetOutputTypeInfo(index);
    if (info.GetONNXType() != ONNX_TYPE_TENSOR)
      continue;
    auto tensor = info.GetTensorTypeAndShapeInfo();
    output.type = tensor.GetElementType();
    std::vector<int64_t> shape = tensor.GetShape();
    if (tensor.HasShape() && llvm::all_of(shape, [](int64_t size) { return size >= 0; }))
      output.shape = Dims(DimsRef(shape));
  }
  return outputs;
}

static Tensor tensorOf(const Ort::Value &value) {
  if (!value.IsTensor())
    throw Error("a result is not a tensor");
  Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  size_t bytes = info.GetElementCount() * onnxElementBytes(info.GetElementType());
  return fromOnnxBytes(info.GetElementType(), info.GetShape(),
                       {static_cast<const char *>(value.GetTensorRawData()), bytes});
}

std::vector<Tensor> OnnxSession::run(llvm::ArrayRef<NamedTensor> inputs,
                                     llvm::ArrayRef<std::string> outputs) const {
  return translatingErrors([&] {
    auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
    std::vector<std::string> buffers;
    buffers.reserve(inputs.size());
    std::vector<Ort::Value> values;
    std::vector<const char *> inputNames;
    for (const auto &[name, tensor] : inputs) {
      auto type = state_->inputTypes.find(name);
      if (type == state_->inputTypes.end())
        throw Error(std::format("the model has no input '{}'", name));
      std::string &bytes = buffers.emplace_back(toOnnxBytes(type->second, tensor));
      values.push_back(Ort::Value::CreateTensor(
          memory, bytes.data(), bytes.size(), tensor.shape().data(), tensor.rank(), type->second));
      inputNames.push_back(name.c_str());
    }
    std::vector<const char *> outputNames;
    for (const std::string &name : outputs)
      outputNames.push_back(name.c_str());
    std::vector<Tensor> results;
    for (const Ort::Value &value :
         state_->session.Run(Ort::RunOptions(), inputNames.data(), values.data(), values.size(),
                             outputNames.data(), outputNames.size()))
      results.push_back(tensorOf(value));
    return results;
  });
}

} // namespace dx
