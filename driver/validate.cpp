#include "driver/validate.h"

#include "driver/detection_check.h"
#include "driver/kernel/op.h"
#include "driver/layer_errors.h"
#include "frontend/onnx/cut.h"
#include "interpreter/interpreter.h"
#include "runtime/detections.h"
#include "runtime/labels.h"
#include "runtime/onnx_session.h"
#include "runtime/spelling.h"
#include "support/error.h"
#include "support/parallel.h"
#include "targets/program.h"

#include <cmath>

using namespace mlir;

namespace dx {
namespace {

int64_t predictedClass(const Tensor &scores) {
  std::vector<float> values = scores.toVector<float>();
  return llvm::max_element(values) - values.begin();
}

/// The SQNR, with NaN as the worst of all.
double rankOf(const Agreement &agreement) {
  return std::isnan(agreement.sqnrDb()) ? -HUGE_VAL : agreement.sqnrDb();
}

/// As worstOf, but an output that is not all numbers is the worst.
const Agreement *worstOrNan(ArrayRef<OutputAgreement> outputs) {
  for (const OutputAgreement &output : outputs)
    if (std::isnan(output.whole.sqnrDb()))
      return &output.whole;
  return worstOf(outputs);
}

void addSums(Agreement &total, const Agreement &more) {
  total.reference += more.reference;
  total.actual += more.actual;
  total.both += more.both;
  total.noise += more.noise;
}

void addSums(LayerError &total, const LayerError &more) {
  addSums(total.own, more.own);
  addSums(total.accumulated, more.accumulated);
  total.values += more.values;
  total.clipped += more.clipped;
}

class Validation {
public:
  explicit Validation(const ValidateOptions &options)
      : options_(options), runner_(options.program), program_(runner_.simulator().program()),
        module_(options.program, program_), function_(module_.function()), interpreter_(function_),
        samples_(runner_.samplesAt(options.input)) {
    if (program_.ppu() && !(options.labels.empty() && options.task.empty()))
      throw Error("a program with a 'ppu' cannot be scored",
                  "it gives filtered records, which the float model does not",
                  "leave out --labels and --task, or compile without the 'ppu'");
    if (!options.task.empty())
      detections_.emplace(options, program_, samples_);
    else if (!options.labels.empty())
      labels_ = readLabels(options.labels, samples_);
    OnnxModel model = OnnxModel::read(options.model, keysOf(options.kernels));
    concerning(options.model.string(), [&] { openReference(std::move(model)); });
  }

  ValidateResult run() {
    std::vector<std::vector<Findings>> workers(threadCount());
    parallelForOrdered(
        ceilDiv(samples_.size(), framesOf(program_)),
        [&](int64_t batch, int worker) {
          workers[worker] = compute(Batch::load(samples_, batch, framesOf(program_)));
        },
        [&](int64_t, int worker) {
          for (Findings &findings : workers[worker])
            collect(findings);
        });
    result_.samples = samples_.size();

    auto percent = [&](int64_t count) {
      return 100.0 * static_cast<double>(count) / static_cast<double>(samples_.size());
    };
    if (!labels_.empty())
      result_.score = {ValidateResult::Score::Top1, percent(floatHits_), percent(integerHits_)};
    for (auto [position, layer] : llvm::enumerate(result_.layers))
      layer.position = static_cast<int64_t>(position);
    std::ranges::stable_sort(result_.layers, {},
                             [](const LayerError &layer) { return rankOf(layer.own); });
    result_.performance = runner_.performance();
    if (detections_)
      detections_->finish(result_);
    return result_;
  }

private:
  struct Findings {
    int64_t sample = 0;
    std::vector<Tensor> simulated;
    std::optional<std::string> mismatch;
    std::vector<Tensor> reference;
    std::vector<OutputAgreement> outputs;
    std::vector<LayerError> layers;
    DetectionCheck::Found found;
  };

  /// The part of the model that the program computes. No part gives a `ppu`'s records, so its
  /// layers are looked for in all that follows the inputs.
  void openReference(OnnxModel model) {
    if (model.hash != program_.model_hash())
      result_.notes.push_back(std::format(
          "'{}' is not the file that was compiled, so differences may not be from quantization",
          options_.model.string()));
    if (program_.ppu() && !options_.layers)
      return;
    std::vector<NamedShape> inputs;
    for (const proto::Port &port : program_.inputs())
      inputs.push_back({port.name(), portShape(port)});
    cutAtTensors(model, inputs,
                 program_.ppu() ? namesOf(model.proto.graph().output())
                                : namesOf(program_.outputs()));
    if (options_.layers)
      layers_.emplace(model, program_, function_);
    if (program_.ppu())
      return;
    // A standard op is held to what ONNX says of it, and not to its kernel's own reference.
    Kernels custom = options_.kernels;
    std::erase_if(custom,
                  [](const auto &kernel) { return !llvm::is_contained(kernel.first, '.'); });
    if (custom.empty())
      openSession(std::move(model));
    else
      openWithKernels(std::move(model), inputs, custom);
    if (reference_)
      result_.outputs = blankOutputs_ = OutputAgreement::of(function_);
  }

  void openSession(OnnxModel model) {
    try {
      reference_ = [this, session = std::move(model).session()](ArrayRef<Tensor> inputs) {
        std::vector<NamedTensor> feeds;
        for (auto [port, input] : llvm::zip(program_.inputs(), inputs))
          feeds.push_back({port.name(), input});
        return session.run(feeds, namesOf(program_.outputs()));
      };
    } catch (const Error &) {
      if (function_.getOps<npu::KernelOp>().empty() || detections_ || !labels_.empty() ||
          options_.sink)
        throw;
      result_.notes.emplace_back(
          "ONNX Runtime lacks the op of a kernel, so nothing is compared with "
          "float; in Python, validate can use the kernel's reference");
    }
  }

  /// In the compiler's own float module.
  void openWithKernels(OnnxModel model, ArrayRef<NamedShape> inputs, const Kernels &kernels) {
    ImportOptions import{.kernels = signaturesOf(kernels)};
    for (const auto &[name, shape] : inputs)
      import.shapes[name] = shape;
    auto real = std::make_shared<Pipeline>(std::move(model), import);
    useKernels(*real->function().getContext(), kernels, program_.target());
    real->runFloatPasses();
    reference_ = [real, interpreter = Interpreter(real->function())](ArrayRef<Tensor> given) {
      Interpreter::Workspace workspace;
      return interpreter.run(given, workspace);
    };
  }

  std::vector<Findings> compute(const Batch &batch) const {
    std::vector<Findings> all;
    std::vector<Simulator::Tensors> frames = runner_.run(batch);
    for (auto [index, inputs] : llvm::enumerate(batch.inputs)) {
      Findings findings{batch.first + static_cast<int64_t>(index), frames[index]};
      Simulator::Tensors expected = interpret(inputs);
      // Spare frames repeat the samples, so even one sample checks them all.
      for (size_t frame = index; frame < frames.size() && !findings.mismatch;
           frame += batch.inputs.size())
        findings.mismatch = mismatchOf(frames[frame], expected, batch.names[index], frame);
      if (reference_)
        runReference(inputs, findings);
      if (detections_)
        findings.found =
            detections_->find(findings.sample, findings.reference[0], findings.simulated[0]);
      if (layers_)
        findings.layers = layers_->measure(inputs);
      all.push_back(std::move(findings));
    }
    return all;
  }

  Simulator::Tensors interpret(ArrayRef<Tensor> inputs) const {
    // A new one for each sample, since spare tensors of mixed types pile up in it.
    Interpreter::Workspace workspace;
    Simulator::Tensors outputs = interpreter_.run(inputs, workspace);
    return program_.ppu() ? Simulator::Tensors{recordsOf(outputs[0])} : outputs;
  }

  std::optional<std::string> mismatchOf(ArrayRef<Tensor> simulated, ArrayRef<Tensor> interpreted,
                                        const std::string &sample, size_t frame) const {
    for (auto [port, actual, expected] : llvm::zip(program_.outputs(), simulated, interpreted))
      if (actual.bytes() != expected.bytes())
        return std::format("output '{}' of sample '{}'{}", port.name(), sample,
                           framesOf(program_) > 1 ? std::format(", in frame {}", frame) : "");
    return std::nullopt;
  }

  void runReference(ArrayRef<Tensor> inputs, Findings &findings) const {
    findings.reference = concerning(options_.model.string(), [&] { return reference_(inputs); });
    findings.outputs = blankOutputs_;
    for (auto [port, simulated, reference, output] :
         llvm::zip(program_.outputs(), findings.simulated, findings.reference, findings.outputs)) {
      if (reference.shape() != simulated.shape() && !hasOpenShape(port))
        throw Error(std::format("'{}' is not the model of this program", options_.model.string()),
                    std::format("its output '{}' is {}, and the program's is {}", port.name(),
                                shapeText(reference.shape()), shapeText(simulated.shape())),
                    "give the model that was compiled");
      output.add(reference, simulated);
    }
  }

  /// Runs in the order of the samples, so that no sum depends on the threads.
  void collect(Findings &findings) {
    int64_t sample = findings.sample;
    if (!result_.mismatch)
      result_.mismatch = findings.mismatch;
    for (auto [total, output] : llvm::zip(result_.outputs, findings.outputs)) {
      addSums(total.whole, output.whole);
      for (auto [sum, part] : llvm::zip(total.parts, output.parts))
        addSums(sum, part);
    }
    for (auto [total, layer] : llvm::zip(result_.layers, findings.layers))
      addSums(total, layer);
    if (sample == 0)
      result_.layers = findings.layers;

    const Agreement *worst = worstOrNan(findings.outputs);
    if (worst && (!result_.worstSample || rankOf(*worst) < rankOf(result_.worstSample->output)))
      result_.worstSample = {samples_.name(sample), *worst};
    if (detections_)
      detections_->add(sample, std::move(findings.found), worst ? rankOf(*worst) : HUGE_VAL);
    if (!labels_.empty())
      countHits(sample, findings);
    if (options_.sink)
      options_.sink(findings.reference, findings.simulated);
    if (options_.progress)
      options_.progress("Validating", sample + 1, samples_.size());
  }

  void countHits(int64_t sample, const Findings &findings) {
    if (labels_[sample] < 0 || labels_[sample] >= findings.simulated[0].size())
      throw Error(
          std::format("sample '{}' has the label {}", samples_.name(sample), labels_[sample]),
          std::format("the model has {} classes", findings.simulated[0].size()),
          "number the classes from 0");
    floatHits_ += predictedClass(findings.reference[0]) == labels_[sample] ? 1 : 0;
    integerHits_ += predictedClass(findings.simulated[0]) == labels_[sample] ? 1 : 0;
  }

  const ValidateOptions &options_;
  Runner runner_;
  const proto::Program &program_;
  Pipeline module_;
  func::FuncOp function_;
  Interpreter interpreter_;
  SampleFiles samples_;
  /// The float model, if it can run.
  std::function<std::vector<Tensor>(ArrayRef<Tensor>)> reference_;
  std::vector<OutputAgreement> blankOutputs_;
  std::vector<int64_t> labels_;
  std::optional<DetectionCheck> detections_;
  std::optional<LayerComparison> layers_;

  int64_t floatHits_ = 0;
  int64_t integerHits_ = 0;
  ValidateResult result_;
};

} // namespace

ValidateResult validate(const ValidateOptions &options) { return Validation(options).run(); }

} // namespace dx
