// A calibrated function's annotations as files, by the names of its tensors.
#pragma once

#include "quant/calibration.pb.h"
#include "support/files.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dx {

/// Of the constants of a function that was just imported.
std::string weightsHashOf(mlir::func::FuncOp function);

/// What a table calls the weights of this convolution.
std::string weightsName(mlir::Value sums);

Path statisticsBeside(const Path &table);

struct CalibrationTable {
  proto::CalibrationTable table;
  proto::CalibrationStatistics statistics;

  static CalibrationTable read(const Path &path, bool withStatistics);
  /// Throws unless a table can go there: nothing but another table is replaced.
  static void checkPlace(const Path &path);
  /// An earlier table may have been edited, and so is kept with ".bak" after its name.
  void addTo(FileWriter &files, const Path &path);

  void record(mlir::func::FuncOp function);
  /// Sets the bits of the tensors that it names. Gives the names that the function lacks.
  std::vector<std::string> applyPrecisions(mlir::func::FuncOp function) const;
  /// Leaves the function as it was recorded, but for the user's edits.
  void apply(mlir::func::FuncOp function) const;
};

} // namespace dx
