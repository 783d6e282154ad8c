#include "driver/validate.h"

#include "driver/context.h"
#include "frontend/onnx/cut.h"
#include "interpreter/interpreter.h"
#include "runtime/detections.h"
#include "runtime/labels.h"
#include "runtime/onnx_session.h"
#include "support/error.h"
#include "support/parallel.h"

#include "mlir/Parser/Parser.h"

#include <cmath>

using namespace mlir;

namespace dx {
namespace {

OwningOpRef<ModuleOp> readModule(Path path, const proto::Program &program, Context &context) {
  path.replace_extension(".mlirbc");
  auto file = readFile(path, "integer module");
  if (contentHash(file->getBuffer()) != program.module_hash())
    throw Error(std::format("'{}' does not belong to the program", path.string()),
                "its hash differs, so it is from another compilation or is damaged",
                "compile again, and keep the .npu and .mlirbc files together");
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(file->getBuffer(), &context);
  context.check(success(module.get()));
  return module;
}

/// Sums over the values of one output.
struct Agreement {
  double reference = 0;
  double actual = 0;
  double both = 0;
  double noise = 0;

  void add(const Tensor &expected, const Tensor &got) {
    // Where a shape depends on the data, the two may differ in length. What one lacks counts as
    // zero.
    for (auto [wanted, given] :
         llvm::zip_longest(expected.toVector<float>(), got.toVector<float>())) {
      float x = wanted.value_or(0);
      float y = given.value_or(0);
      if (std::isinf(x) && x == y)
        continue;
      reference += double{x} * x;
      actual += double{y} * y;
      both += double{x} * y;
      noise += (double{x} - y) * (double{x} - y);
    }
  }

  ValidateResult::Output result(const std::string &name) const {
    // Tiny terms keep an exact or an all-zero output finite.
    constexpr double tiny = 1e-30;
    return {name, 10 * std::log10((reference + tiny) / (noise + tiny * tiny)),
            (both + tiny) / (std::sqrt(reference * actual) + tiny)};
  }
};

int64_t predictedClass(const Tensor &scores) {
  std::vector<float> values = scores.toVector<float>();
  return llvm::max_element(values) - values.begin();
}

class Validation {
public:
  explicit Validation(const ValidateOptions &options)
      : options_(options), simulator_(loadSimulator(options.program)),
        program_(simulator_->program()), module_(readModule(options.program, program_, context_)),
        interpreter_(*module_->getOps<func::FuncOp>().begin()),
        samples_(samplesFor(program_, options.input)), agreements_(program_.outputs_size()) {
    openReference();
    if (!options.labels.empty())
      labels_ = readLabels(options.labels, samples_);
  }

  ValidateResult run() {
    std::vector<Worker> workers;
    std::generate_n(std::back_inserter(workers), threadCount(),
                    [&] { return Worker{Memory(program_)}; });
    parallelForOrdered(
        samples_.size(), [&](int64_t sample, int worker) { compute(sample, workers[worker]); },
        [&](int64_t sample, int worker) { compare(sample, workers[worker]); });
    result_.samples = samples_.size();

    for (auto [port, agreement] : llvm::zip(program_.outputs(), agreements_))
      if (reference_)
        result_.outputs.push_back(agreement.result(port.name()));
    auto percent = [&](int64_t count) {
      return 100.0 * static_cast<double>(count) / static_cast<double>(samples_.size());
    };
    if (!labels_.empty())
      result_.top1 = {percent(floatHits_), percent(integerHits_)};
    result_.performance = Performance::of(program_, simulator_->timing());
    return result_;
  }

private:
  struct Worker {
    Memory memory;
    Interpreter::Workspace workspace;
    std::vector<Tensor> simulated;
    std::vector<Tensor> interpreted;
    std::vector<Tensor> reference;
  };

  /// The part of the model that the program computes. No part gives a `ppu`'s records.
  void openReference() {
    OnnxModel model = OnnxModel::read(options_.model);
    result_.sameModel = model.hash == program_.model_hash();
    if (program_.ppu() && !options_.labels.empty())
      throw Error("a program with a 'ppu' gives no class to compare with a label", "",
                  "leave out --labels");
    if (program_.ppu())
      return;
    std::vector<NamedShape> inputs;
    for (const proto::Port &port : program_.inputs())
      inputs.push_back({port.name(), portShape(port)});
    reference_ = concerning(options_.model.string(), [&] {
      cutAtTensors(model, inputs, namesOf(program_.outputs()));
      return std::move(model).session();
    });
  }

  void compute(int64_t sample, Worker &worker) const {
    std::vector<Tensor> inputs = samples_.load(sample);
    worker.simulated = simulator_->run(inputs, worker.memory);
    worker.interpreted = interpreter_.run(inputs, worker.workspace);
    if (!reference_) {
      worker.interpreted = {recordsOf(worker.interpreted[0])};
      return;
    }
    std::vector<NamedTensor> feeds;
    for (auto [port, input] : llvm::zip(program_.inputs(), inputs))
      feeds.push_back({port.name(), input});

    worker.reference = concerning(options_.model.string(), [&] {
      return reference_->run(feeds, namesOf(program_.outputs()));
    });
  }

  void compare(int64_t sample, const Worker &worker) {
    for (auto [port, simulated, interpreted] :
         llvm::zip(program_.outputs(), worker.simulated, worker.interpreted))
      if (!result_.mismatch && simulated.bytes() != interpreted.bytes())
        result_.mismatch =
            std::format("output '{}' of sample '{}'", port.name(), samples_.name(sample));
    for (auto [port, simulated, reference, agreement] :
         llvm::zip(program_.outputs(), worker.simulated, worker.reference, agreements_)) {
      if (reference.shape() != simulated.shape() && !hasOpenShape(port))
        throw Error(std::format("'{}' is not the model of this program", options_.model.string()),
                    std::format("its output '{}' is {}, and the program's is {}", port.name(),
                                shapeText(reference.shape()), shapeText(simulated.shape())),
                    "give the model that was compiled");
      agreement.add(reference, simulated);
    }
    if (!labels_.empty()) {
      if (labels_[sample] < 0 || labels_[sample] >= worker.simulated[0].size())
        throw Error(
            std::format("sample '{}' has the label {}", samples_.name(sample), labels_[sample]),
            std::format("the model has {} classes", worker.simulated[0].size()),
            "number the classes from 0");
      floatHits_ += predictedClass(worker.reference[0]) == labels_[sample] ? 1 : 0;
      integerHits_ += predictedClass(worker.simulated[0]) == labels_[sample] ? 1 : 0;
    }
    if (options_.progress)
      options_.progress("Validating", sample + 1, samples_.size());
  }

  const ValidateOptions &options_;
  std::unique_ptr<Simulator> simulator_;
  const proto::Program &program_;
  Context context_;
  OwningOpRef<ModuleOp> module_;
  Interpreter interpreter_;
  SampleFiles samples_;
  std::optional<OnnxSession> reference_;
  std::vector<int64_t> labels_;

  std::vector<Agreement> agreements_;
  int64_t floatHits_ = 0;
  int64_t integerHits_ = 0;
  ValidateResult result_;
};

} // namespace

ValidateResult validate(const ValidateOptions &options) { return Validation(options).run(); }

} // namespace dx
