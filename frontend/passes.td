include "mlir/Pass/PassBase.td"

def ChannelsLast : Pass<"npu-channels-last", "::mlir::func::FuncOp"> {
  let summary = "Cancels the transposes around convolutions and pools";
  let description = [{
    The importer wraps each such op in transposes from and to ONNX's order. This
    pass moves transposes down through the ops between, until they meet and
    cancel. Those that reach an input or an output are left to the host, and the
    port is marked `npu.channels_last`.
  }];
}

def Decompose : Pass<"npu-decompose", "::mlir::func::FuncOp"> {
  let summary = "Rewrites what the NPU has no command for";
  let description = [{
    Pads become a convolution's padding, or else concatenations. Softmax becomes vector ops with 16
    bits inside. So do the norms, however they are spelt: a mean that is taken away and a sum of
    squares ask for more bits. Long reductions and products are cut in
    pieces, so that each fits the smallest SRAM and its accumulators.
  }];
}

def Fuse : Pass<"npu-fuse", "::mlir::func::FuncOp"> {
  let summary = "Gathers pointwise work into output stages";
  let description = [{
    Norms fold into weights, and biases, activations and residual adds into one
    `npu.pointwise`. Any arithmetic on one tensor becomes one formula. Afterwards
    each accumulator is the input of an output stage of its own.
  }];
}
