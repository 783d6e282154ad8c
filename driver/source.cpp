#include "driver/source.h"

#include "driver/presets.h"
#include "frontend/ppu.h"
#include "runtime/spelling.h"
#include "support/error.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

namespace dx {
namespace {

/// Only with names and shapes.
Ports portsOf(const OnnxModel &model, const InputShapes &shapes) {
  Ports ports;
  for (const auto &[name, shape] : fixedInputs(model, shapes)) {
    proto::Port &port = *ports.Add();
    port.set_name(name);
    port.mutable_shape()->Add(shape.begin(), shape.end());
  }
  return ports;
}

/// Samples of a model's own inputs, run through the part that was cut off before the program.
class FrontSamples : public Samples {
public:
  FrontSamples(const SampleFiles::Options &options, const OnnxModel &front, Ports inputs)
      : inputs_(std::move(inputs)), computed_(namesOf(front.proto.graph().output())),
        sources_(portsOf(front, {})) {
    frontInputs_ = sources_.size();
    for (const proto::Port &input : inputs_)
      if (!llvm::is_contained(computed_, input.name()) &&
          !llvm::is_contained(namesOf(sources_), input.name()))
        *sources_.Add() = input;
    files_.emplace(options, sources_);
    session_ = concerning(kSubject, [&] { return OnnxModel(front).session(); });
  }

  int64_t size() const override { return files_->size(); }
  std::string name(int64_t index) const override { return files_->name(index); }

  std::vector<Tensor> load(int64_t index) const override {
    std::vector<NamedTensor> known;
    for (auto [port, tensor] : llvm::zip(sources_, files_->load(index)))
      known.push_back({port.name(), tensor});
    std::vector<Tensor> results = concerning(kSubject, [&] {
      return session_->run(llvm::ArrayRef(known).take_front(frontInputs_), computed_);
    });
    for (auto [name, result] : llvm::zip(computed_, results))
      known.push_back({name, result});
    std::vector<Tensor> tensors;
    for (const proto::Port &input : inputs_) {
      Tensor tensor = std::ranges::find(known, input.name(), &NamedTensor::name)->tensor;
      if (tensor.shape() != portShape(input))
        throw Error(std::format("input '{}' has the wrong shape", input.name()),
                    std::format("sample '{}' makes it {}, and the program takes {}", name(index),
                                shapeText(tensor.shape()), shapeText(portShape(input))),
                    "correct --input_shape, or start at a node whose inputs have fixed shapes");
      tensors.push_back(tensor);
    }
    return tensors;
  }

private:
  static constexpr const char *kSubject = "the part before the input nodes";

  Ports inputs_;
  std::vector<std::string> computed_;
  /// What the files hold: the front's inputs, and then any that only the program reads.
  Ports sources_;
  size_t frontInputs_ = 0;
  std::optional<SampleFiles> files_;
  std::optional<OnnxSession> session_;
};

onnx::GraphProto declarationsOf(const onnx::GraphProto &graph) {
  onnx::GraphProto declarations;
  *declarations.mutable_input() = graph.input();
  *declarations.mutable_value_info() = graph.value_info();
  *declarations.mutable_output() = graph.output();
  return declarations;
}

} // namespace

Source::Source(const CompileOptions &options)
    : options_(options), config_(options.config),
      model_(OnnxModel::read(options.model, keysOf(options.kernels))),
      declarations_(declarationsOf(model_.proto.graph())), shapes_(config_.inputs) {
  concerning(options.model.string(), [&] {
    if (!options.preset.empty())
      applyPreset();
    if (config_.ppu && !ppu())
      options.note("a 'ppu' of type 2 has no effect here: all boxes are decoded on the NPU, and "
                   "the outputs are the model's own");
    if (ppu() && !options.outputNodes.empty())
      throw Error("both the 'ppu' and --compile_output_nodes say where to stop", "",
                  "leave out one of them");
    std::vector<std::string> outputNodes = ppu() ? headNodes(*ppu()) : options.outputNodes;
    if (!options.inputNodes.empty() || !outputNodes.empty())
      cut(outputNodes);
  });
}

std::function<std::string()> Source::hasher() const {
  if (front_)
    return nullptr;
  // It makes no difference whether a shape is given or declared.
  InputShapes shapes = shapes_;
  for (const auto &[name, shape] : fixedInputs(model_, shapes_))
    shapes[name] = shape;
  return [this, shapes, ports = portsOf(model_, shapes_), folder = model_.folder,
          dataFiles = model_.dataFiles] {
    nlohmann::json all = {modelHash_,
                          options_.inputNodes,
                          options_.outputNodes,
                          preprocessing(),
                          hasImages(),
                          hasSamples(),
                          nlohmann::json::parse(config_.json)["ppu"]};
    for (const Path &file : dataFiles)
      all.push_back(contentHash(readFile(folder / file, "external data")->getBuffer()));
    for (const auto &[name, shape] : shapes)
      all.push_back({name, shapeText(shape)});
    if (hasSamples() && options_.table.empty())
      all.push_back(SampleFiles(config_.samples, ports).hash());
    std::string bytes;
    nlohmann::json::to_cbor(all, bytes);
    return contentHash(bytes);
  };
}

void Source::applyPreset() {
  if (!config_.samples.preprocessing.empty())
    options_.note(std::format("the preset '{}' takes the place of the config's 'preprocessings'",
                              options_.preset));
  std::vector<NamedShape> inputs = fixedInputs(model_, config_.inputs);
  config_.samples.preprocessing = presetSteps(options_.preset, inputs);
  config_.inputs[inputs[0].name] = inputs[0].shape;
}

void Source::cut(llvm::ArrayRef<std::string> outputNodes) {
  NodeCut cut = cutAtNodes(model_, options_.inputNodes, outputNodes, config_.inputs);
  shapes_ = cut.shapes;
  for (const std::string &name : cut.bypassing)
    options_.note(std::format(
        "'{}' is still an input, because a path from it goes round the input nodes", name));
  if (!cut.front)
    return;
  auto isNamed = [&](const auto &info) { return config_.inputs.contains(info.name()); };
  const onnx::GraphProto &graph = cut.front->proto.graph();
  if (llvm::any_of(graph.output(), isNamed) && llvm::none_of(graph.input(), isNamed))
    return;
  if (!config_.samples.preprocessing.empty())
    options_.note(std::format(
        "the program starts inside the model, so it takes no images, but arrays for '{}'",
        llvm::join(namesOf(graph.output()), "', '")));
  front_ = std::move(cut.front);
}

std::optional<PixelScale> Source::pixelScale() const {
  if (preprocessing().empty() || preprocessing() == "[]")
    return std::nullopt;
  return Preprocessing(preprocessing()).pixelScale();
}

bool Source::hasImages() const {
  // Configs list steps also for arrays, which never pass through them.
  return pixelScale() && !SampleFiles::includeArrays(config_.samples);
}

bool Source::hasSamples() const {
  std::error_code missing;
  return !options_.randomCalibration && std::filesystem::exists(config_.samples.path, missing);
}

std::unique_ptr<Samples> Source::openSamples(const Ports &inputs) const {
  if (options_.randomCalibration)
    return std::make_unique<RandomSamples>(inputs);
  if (config_.samples.path.empty())
    throw Error("there are no samples to calibrate on",
                "neither the command nor a config names any",
                "give --calibration_data PATH or a config's dataset_path; for timing only, "
                "--random_calibration");
  if (front_ && !SampleFiles::areNamedFor(config_.samples, inputs))
    return openAroundFront(inputs);
  return std::make_unique<SampleFiles>(config_.samples, inputs);
}

/// Samples with no names are taken for the model's own inputs, or failing that for the program's.
std::unique_ptr<Samples> Source::openAroundFront(const Ports &inputs) const {
  try {
    auto samples = std::make_unique<FrontSamples>(config_.samples, *front_, inputs);
    options_.note(
        std::format("the samples run through the part before the input nodes in ONNX Runtime{}",
                    options_.portable ? ", whose results may depend on the CPU" : ""));
    return samples;
  } catch (const Error &before) {
    try {
      auto samples = std::make_unique<SampleFiles>(SampleFiles::Options{config_.samples.path,
                                                                        config_.samples.extensions,
                                                                        "", config_.samples.limit},
                                                   inputs);
      samples->load(0);
      return samples;
    } catch (const Error &after) {
      throw Error(std::format("the samples feed neither the model nor the part from its input nodes"
                              "\nfor the model: {}\nfor the part: {}",
                              before.what(), after.what()));
    }
  }
}

void Source::addPresetConfig(FileWriter &files) const {
  if (options_.preset.empty())
    return;
  Path path = options_.outputFolder /
              std::format("{}.{}.json", options_.model.stem().string(), options_.preset);
  std::string text = configText(config_);
  std::error_code missing;
  if (std::filesystem::exists(path, missing) && readFile(path, "config")->getBuffer() != text) {
    options_.note(std::format("'{}' differs from the preset, and is neither used nor overwritten; "
                              "to use it, give it with -c in place of --preprocess",
                              path.string()));
    return;
  }
  files.add(path, text);
  options_.note(
      std::format("the preset's config is '{}'; to change it, edit it and give it with -c "
                  "in place of --preprocess",
                  path.string()));
}

} // namespace dx
