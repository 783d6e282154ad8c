#pragma once

#include "runtime/ports.h"
#include "runtime/preprocessing.h"
#include "support/npy.h"

#include <map>

namespace dx {

/// Inputs for a model, made when they are asked for. Threads may ask at the same time.
class Samples {
public:
  virtual ~Samples() = default;

  virtual int64_t size() const = 0;
  /// One tensor for each of the model's inputs, in its shape.
  virtual std::vector<Tensor> load(int64_t index) const = 0;
  /// Names a sample in a message.
  virtual std::string name(int64_t index) const = 0;
};

/// The images and arrays in a file or below a folder, in the order of their names.
class SampleFiles : public Samples {
public:
  struct Options {
    Path path;
    /// Without dots, in any case. With none, every image and array is taken.
    std::vector<std::string> extensions;
    /// The steps for images, as JSON. With none, images are refused.
    std::string preprocessing;
    /// If there are more samples, this many are taken evenly from all of them.
    int64_t limit = std::numeric_limits<int64_t>::max();
    /// A folder below `path` that is not searched.
    Path excluded;
  };

  struct File {
    Path path;
    /// From the folder that was searched.
    Path relative;
    /// The samples that it holds.
    int64_t first;
    int64_t count;
  };

  /// Throws if there are none, or if an array does not fit the inputs.
  SampleFiles(const Options &options, Ports inputs);

  /// Whether the first file is a .npz file with an array named for each of `inputs`.
  static bool areNamedFor(const Options &options, const Ports &inputs);

  static bool includeArrays(const Options &options);
  /// Files that, alone in a folder and in this order, give the same samples.
  static std::vector<Path> needed(const Options &options);

  int64_t size() const override { return size_; }
  std::vector<Tensor> load(int64_t index) const override;
  std::string name(int64_t index) const override;

  const std::vector<File> &files() const { return files_; }
  size_t fileOf(int64_t index) const;
  bool isImage(int64_t index) const;
  /// Of the samples that are taken, in their order, and not of their names.
  std::string hash() const;

private:
  /// An array for each input.
  using Arrays = std::vector<NpyArray>;

  /// A sample's place among all that the files hold.
  int64_t positionOf(int64_t index) const;
  Arrays open(const Path &path) const;
  int64_t countSamples(const Path &path) const;
  std::shared_ptr<const Arrays> openShared(size_t file) const;

  Ports inputs_;
  std::optional<Preprocessing> preprocessing_;
  std::vector<File> files_;
  int64_t size_ = 0;

  mutable std::mutex mutex_;
  /// The few files that were used last.
  mutable std::map<size_t, std::shared_ptr<const Arrays>> open_;
};

/// Arrays in memory, one for each input, which hold one sample or several as a file's do.
class SampleArrays : public Samples {
public:
  /// `inputs` must outlive it. Throws if the arrays do not fit them.
  SampleArrays(llvm::ArrayRef<NamedTensor> arrays, const Ports &inputs);

  int64_t size() const override { return size_; }
  std::vector<Tensor> load(int64_t index) const override;
  std::string name(int64_t index) const override { return "sample " + std::to_string(index); }

private:
  const Ports &inputs_;
  std::vector<Tensor> arrays_;
  int64_t size_;
};

/// An image, as readImage gives it, through the steps and in the shape of the only input.
Tensor imageAsInput(Tensor image, const std::optional<Preprocessing> &steps, const Ports &inputs);

/// Seeded normal noise, for a program that is only to be timed.
class RandomSamples : public Samples {
public:
  explicit RandomSamples(Ports inputs) : inputs_(std::move(inputs)) {}

  int64_t size() const override { return 2; }
  std::vector<Tensor> load(int64_t index) const override;
  std::string name(int64_t index) const override { return "random " + std::to_string(index); }

private:
  Ports inputs_;
};

} // namespace dx
