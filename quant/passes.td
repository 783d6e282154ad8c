include "mlir/Pass/PassBase.td"

def Calibrate : Pass<"npu-calibrate", "::mlir::func::FuncOp"> {
  let summary = "Finds the range of each tensor on sample data";
  let description = [{
    Runs the float function on each sample, and sets `npu.range` wherever the
    quantizer needs one and none is known. Only statistics are kept, so memory
    does not grow with the number of samples.
  }];
  let options = [
    Option<"samples", "samples", "std::string", "", "A file or a folder of arrays">,
    Option<"method", "method", "std::string", "\"mse\"", "minmax, ema or mse">];
}

def Quantize : Pass<"npu-quantize", "::mlir::func::FuncOp"> {
  let summary = "Turns a calibrated float function into integers";
  let description = [{
    Activations get asymmetric types from `npu.range` and `npu.bits`, and weights
    a symmetric scale for each output channel. Each `npu.pointwise` becomes an
    `npu.rescale`, with its multipliers and its table.
  }];
}
