// NumPy's .npy and .npz files.
#pragma once

#include "support/files.h"
#include "support/tensor.h"

#include <cstdio>

namespace dx {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// An array in a .npy file or a .npz member. It stays on disk, and rows are read as they are
/// needed.
class NpyArray {
public:
  /// `file` is a .npy file, open for reading.
  explicit NpyArray(std::shared_ptr<std::FILE> file);

  DimsRef shape() const { return shape_; }
  /// The array in the nearest DType: f32 for any real type, and i64 for wide unsigned ones.
  Tensor read() const;
  /// Likewise, `count` entries of the first axis.
  Tensor readRows(int64_t first, int64_t count) const;

private:
  Tensor readWords(int64_t offset, DimsRef shape) const;
  Tensor convert(const Tensor &words) const;

  std::shared_ptr<std::FILE> file_;
  int64_t dataOffset_ = 0;
  Dims shape_;
  char kind_ = 0;
  bool bigEndian_ = false;
  /// Elements are read as integers of their width, whatever they mean.
  DType word_ = DType::I8;
  /// A whole array in Fortran order, whose rows are scattered through its file.
  Tensor scattered_;
};

NpyArray readNpy(const Path &path);
/// The `wanted` members if the file has them all, and otherwise every member.
std::vector<std::pair<std::string, NpyArray>> readNpz(const Path &path,
                                                      llvm::ArrayRef<std::string> wanted = {});

std::string encodeNpy(const Tensor &tensor);
std::string encodeNpz(llvm::ArrayRef<NamedTensor> tensors);

} // namespace dx
