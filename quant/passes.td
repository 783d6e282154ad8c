include "mlir/Pass/PassBase.td"

def FoldPixels : Pass<"npu-fold-pixels", "::mlir::func::FuncOp"> {
  let summary = "Has an image reach the NPU as its exact pixels";
  let description = [{
    The input is `scale * pixel + bias`. It gets that scale and the nearest zero point, so that its
    stored bytes are the pixels. What the zero point misses, under half a step, becomes the port's
    offset and is added back on the NPU: in a convolution's bias, where there is one.
  }];
  let options = [
    ListOption<"scale", "scale", "double", "One, or one for each channel">,
    ListOption<"bias", "bias", "double", "As many as there are scales">,
    Option<"axisFromEnd", "axis-from-end", "size_t", "0", "The channels' axis in the model">];
}

def ChooseBits : Pass<"npu-choose-bits", "::mlir::func::FuncOp"> {
  let summary = "Decides which tensors have more than 8 bits";
  let description = [{
    A stage that only asks for more bits, or for an encoding, hands that wish to whatever gives its
    input, and goes. Tensors get 16 bits where no matrix product comes after them, and inputs where
    none reads them. A steep function that only scales something keeps its 32.
  }];
  let options = [
    Option<"narrowOperands", "narrow-operands", "bool", "false",
           "Have products read a copy of 8 bits, even of what must have more">,
    Option<"narrowResults", "narrow-results", "bool", "false",
           "Leave the last products' results 8 bits too">];
}

def BoundRanges : Pass<"npu-bound-ranges", "::mlir::func::FuncOp"> {
  let summary = "Finds ranges without samples, in a model that is quantized already";
  let description = [{
    The model's own encodings bound the tensors between them, which get 16 bits. Tensors whose bounds
    are far above their likely values, or that may hold a mask, are left to calibration.
  }];
  let options = [Option<"loose", "loose", "bool", "true",
    "Also take the bounds that waste a few bits, as that of one matrix product does">];
}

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

def SplitTables : Pass<"npu-split-tables", "::mlir::func::FuncOp"> {
  let summary = "Follows a steep function with several tables";
  let description = [{
    Knots lie evenly, so one table is coarse where a root, a logarithm or 1 / x is steep. For an
    argument of 32 bits, each table covers a part of the calibrated range, narrower towards zero,
    and adds its share to the result of the one before.
  }];
}

def Quantize : Pass<"npu-quantize", "::mlir::func::FuncOp"> {
  let summary = "Turns a calibrated float function into integers";
  let description = [{
    Activations get asymmetric types from `npu.range` and `npu.bits`, and weights
    a symmetric scale for each output channel. Each `npu.pointwise` becomes an
    `npu.rescale`, with its multipliers and its table.
  }];
}
