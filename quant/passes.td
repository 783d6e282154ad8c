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
    none reads them. A steep function that only scales something keeps its 32. Where an input
    would lose by being rounded for its products, those read a copy.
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
    Option<"method", "method", "std::string", "\"mse\"", "minmax, ema or mse">,
    Option<"moments", "moments", "bool", "false", "Measure each channel's mean and variance">,
    Option<"refine", "refine", "bool", "false",
           "With moments, only start from the method's range: clip it, or give it room">,
    Option<"channels", "channels", "bool", "false", "With moments, measure each channel's range">,
    Option<"correlations", "correlations", "bool", "false",
           "With moments, measure how each convolution's inputs vary together">];
}

def MeasureSensitivity : Pass<"npu-measure-sensitivity", "::mlir::func::FuncOp"> {
  let summary = "Measures how much the outputs suffer from noise in each channel";
  let description = [{
    Runs the float function forwards and backwards on each sample. It needs the moments of npu-
    calibrate, to weigh each output and each of its parts by its signal.
  }];
  let options = [Option<"samples", "samples", "std::string", "", "A file or a folder of arrays">];
}

def Promote : Pass<"npu-promote", "::mlir::func::FuncOp"> {
  let summary = "Gives 16 bits to the tensors that take away most noise for a cycle";
  let description = [{
    Activations and weights both count. Noise comes from the model in noise.h, and cycles are
    estimated.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"m1\"", "A built-in target, or a file">,
    Option<"throughput", "throughput", "bool", "false", "A frame runs on each core">,
    Option<"cycles", "cycles", "double", "1e30", "The most cycles to add">,
    Option<"noiseShare", "noise-share", "double", "0", "Stop when this share of the noise is left">];
}

def PromoteAll : Pass<"npu-promote-all", "::mlir::func::FuncOp"> {
  let summary = "Gives 16 bits to all that would have 8";
  let description = [{
    Pixels, whole numbers and a quantized model's own tensors keep their encodings.
  }];
}

def FitMasks : Pass<"npu-fit-masks", "::mlir::func::FuncOp"> {
  let summary = "Makes room for masks below the calibrated ranges";
  let description = [{
    Values that a mask may pass through get 16 bits, and enough range to take a logit out of its
    softmax. Constant masks become that shallow.
  }];
}

def SeparateParts : Pass<"npu-separate-parts", "::mlir::func::FuncOp"> {
  let summary = "Lets the parts of a concatenated output keep their own scales";
  let description = [{
    With one range, boxes of 640 pixels would leave few steps for scores below 1. Where the parts
    are not channels, and differ much, the output gets 32 bits.
  }];
}

def ScaleChannels : Pass<"npu-scale-channels", "::mlir::func::FuncOp"> {
  let summary = "Gives each channel its own range, as far as its readers' weights can bear";
  let description = [{
    This is equalisation and SmoothQuant in one, as the output stage scales each channel after its
    function. Of a few choices for each tensor, it takes the one with the least noise from
    activations and weights together.
  }];
}

def CentreRanges : Pass<"npu-centre-ranges", "::mlir::func::FuncOp"> {
  let summary = "Makes each range of 8 bits symmetric";
  let description = [{
    For hardware whose activations have no zero point.
  }];
}

def RoundWeights : Pass<"npu-round-weights", "::mlir::func::FuncOp"> {
  let summary = "Rounds weights so that their errors cancel in the sums";
  let description = [{
    GPTQ, on the correlations of npu-calibrate. Short filters also try several scales. The integers
    stay on the op until npu-quantize.
  }];
}

def CorrectBias : Pass<"npu-correct-bias", "::mlir::func::FuncOp"> {
  let summary = "Takes from each bias what rounding its weights adds to the mean";
  let description = [{
    It needs only the means of each convolution's input channels.
  }];
}

def SplitSpectra : Pass<"npu-split-spectra", "::mlir::func::FuncOp"> {
  let summary = "Lets a filter bank before a logarithm read 32 bits, as two products of 16";
}

def SplitTails : Pass<"npu-split-tails", "::mlir::func::FuncOp"> {
  let summary = "Keeps a table's knots for the bend of a function that is otherwise straight";
  let description = [{
    The straight part is added outside the table. That takes a second command, so it is done only
    where the sensitivities say that one table would cause much of the noise.
  }];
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
