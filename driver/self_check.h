#pragma once

#include "driver/agreement.h"
#include "runtime/samples.h"

namespace dx {

/// A few of some samples, taken evenly.
class FewSamples : public Samples {
public:
  /// `all` must outlive it.
  FewSamples(const Samples &all, int64_t most) : all_(all), size_(std::min(most, all.size())) {}

  int64_t size() const override { return size_; }
  std::vector<Tensor> load(int64_t index) const override { return all_.load(among(index)); }
  std::string name(int64_t index) const override { return all_.name(among(index)); }
  /// Its index among all.
  int64_t among(int64_t index) const { return (2 * index + 1) * all_.size() / (2 * size_); }

private:
  const Samples &all_;
  int64_t size_;
};

/// Compares integer functions with the float one that they come from.
class SelfCheck {
public:
  /// It uses at most so many of `all`, which must outlive it.
  SelfCheck(const Samples &all, int64_t most) : samples_(all, most) {}

  int64_t size() const { return samples_.size(); }
  /// Must be given the float outputs of all the samples, in order.
  void expect(int64_t sample, llvm::ArrayRef<Tensor> outputs);
  /// Computes them instead.
  void expectAs(mlir::func::FuncOp real);

  /// Only the outputs that are reals of a fixed shape, since SQNR says nothing of an index.
  std::vector<OutputAgreement> of(mlir::func::FuncOp integer) const;

private:
  FewSamples samples_;
  std::vector<std::vector<Tensor>> expected_;
};

/// The lowest SQNR of any output or part. Infinite if there is none.
double worstDb(llvm::ArrayRef<OutputAgreement> outputs);

/// Names the tensors with the largest shares of the noise. The function needs its sensitivities.
std::string blameIn(mlir::func::FuncOp real);

} // namespace dx
