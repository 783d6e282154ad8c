// Nodes that ONNX Runtime runs: at compile time if their inputs are known, and else on the host.
#pragma once

#include "frontend/onnx/node.h"

#include "llvm/ADT/StringMap.h"

namespace dx {

/// What the importer knows of an ONNX value.
struct Known : Imported {
  /// A constant of a type that only ONNX Runtime has, such as int4 or string.
  const onnx::TensorProto *exotic = nullptr;
  /// The value as the host keeps it, if that gave it.
  mlir::Value onHost;
  /// Its shape depends on the data, or it is no tensor of numbers. The NPU cannot take it.
  bool open = false;
  /// Of a value that is computed at run time, unless it is open.
  Dims runTimeShape;

  bool isConstant() const { return constant || exotic; }
};

using Scope = llvm::StringMap<Known>;

/// A model of these nodes alone, which holds all its data. What they read from outside is looked up
/// in `scope`: constants become initializers, and the rest inputs.
OnnxModel modelOf(llvm::ArrayRef<const onnx::NodeProto *> nodes,
                  llvm::ArrayRef<std::string> outputs, const Scope &scope, const OnnxModel &whole);

/// The multiply-accumulates of a convolution or a matrix product whose shapes are in `scope`.
int64_t macsOf(const onnx::NodeProto &node, const Scope &scope);

} // namespace dx
