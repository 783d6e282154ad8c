#pragma once

#include "driver/context.h"
#include "frontend/onnx/importer.h"

#include <map>

namespace dx {

/// A module to look at and to run passes on by name, as dx-opt does.
class IrModule {
public:
  struct Value {
    /// As it is printed, such as "%3".
    std::string name;
    std::string type;
  };

  /// A description, which stays as it is when the module changes.
  struct Op {
    std::string name;
    std::string text;
    std::vector<Value> operands;
    std::vector<Value> results;
    std::map<std::string, std::string> attributes;
    /// The ONNX nodes that it comes from.
    std::vector<std::string> nodes;
  };

  IrModule(const Path &model, const ImportOptions &options);
  /// From text or bytecode.
  explicit IrModule(std::string_view source);

  /// Such as "npu-channels-last,npu-fuse". After a failure the module is as it was.
  void run(llvm::StringRef pipeline);
  /// Only the whole text, with weights and locations, can be parsed again.
  std::string text(bool whole) const;
  /// Those inside its functions, in order.
  std::vector<Op> ops() const;

private:
  Context context_;
  mlir::OwningOpRef<mlir::ModuleOp> module_;
};

} // namespace dx
