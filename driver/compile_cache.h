// What a compilation keeps in the cache, and by which keys.
#pragma once

#include "driver/source.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dx {

/// A hash of the compiler's sources and settings, the same in every binary that is built from them.
extern const char *const kCompilerHash;

class CompileCache {
public:
  /// What was said and written, beside a CompileResult.
  struct Build {
    /// Each with whether it is a warning.
    std::vector<std::pair<std::string, bool>> messages;
    std::string_view program;
    std::string_view module;
    std::string_view qdq;
  };

  /// `source` still has its model. Both must outlive it.
  CompileCache(const Source &source, const CompileOptions &options);

  /// Also fills in what `result` says of the calibration. The bytes last as long as this does.
  std::optional<Build> findBuild(CompileResult &result);
  void keepBuild(const Build &build, const CompileResult &result) const;

  /// Leaves on a float function what the samples told of it before. Gives the warnings about them.
  std::optional<std::vector<std::string>> findStatistics(mlir::func::FuncOp real) const;
  void keepStatistics(mlir::func::FuncOp real, const std::vector<std::string> &warnings) const;

private:
  struct Keys {
    std::string statistics;
    std::string build;
    bool operator==(const Keys &) const = default;
  };

  /// Nothing if a file cannot be read.
  std::optional<Keys> currentKeys() const;
  /// A file that was edited during the compilation would leave its result under the wrong key.
  bool mayKeep() const { return keys_ && currentKeys() == keys_; }

  const CompileOptions &options_;
  std::function<std::string()> hashSource_;
  std::optional<Keys> keys_;
  std::optional<Cache::Entry> found_;
};

} // namespace dx
