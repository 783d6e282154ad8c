#pragma once

#include "driver/compile.h"

namespace dx {

/// What a compilation starts from: the model, cut at the named nodes, and the samples that feed it.
class Source {
public:
  /// `options` must outlive it.
  explicit Source(const CompileOptions &options);

  const std::string &modelHash() const { return modelHash_; }
  /// What hashes the contents of all that it gives, also after the model is taken. Empty if the
  /// samples may run through a part that was cut off.
  std::function<std::string()> hasher() const;
  OnnxModel takeModel() { return std::move(model_); }
  /// What the file declares of its tensors' types and shapes, in a graph with no nodes.
  const onnx::GraphProto &declarations() const { return declarations_; }
  /// For the inputs of the model that is taken.
  const InputShapes &shapes() const { return shapes_; }
  /// The steps from an image to the program's input, as JSON. Empty if it takes no images.
  std::string preprocessing() const { return front_ ? "" : config_.samples.preprocessing; }

  /// How the program's input comes from pixels, if it takes images and that is a plain scaling.
  std::optional<PixelScale> pixelScale() const;
  /// Whether it does, and the samples are such images.
  bool hasImages() const;

  /// The filter whose heads are now the model's outputs, if there is one.
  const Ppu *ppu() const { return config_.ppu && config_.ppu->type != 2 ? &*config_.ppu : nullptr; }

  bool hasSamples() const;
  /// The samples to calibrate on, for a program with these inputs.
  std::unique_ptr<Samples> openSamples(const Ports &inputs) const;

  /// Adds the config that stands for the preset, if one was used.
  void addPresetConfig(FileWriter &files) const;

private:
  void applyPreset();
  void cut(llvm::ArrayRef<std::string> outputNodes);
  std::unique_ptr<Samples> openAroundFront(const Ports &inputs) const;

  const CompileOptions &options_;
  Config config_;
  OnnxModel model_;
  std::string modelHash_ = model_.hash;
  onnx::GraphProto declarations_;
  InputShapes shapes_;
  /// The part before the input nodes, if the config describes its inputs and not the program's.
  std::optional<OnnxModel> front_;
};

} // namespace dx
