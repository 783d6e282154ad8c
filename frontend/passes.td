include "mlir/Pass/PassBase.td"

def FoldSpaceToDepth : Pass<"npu-fold-space-to-depth", "::mlir::func::FuncOp"> {
  let summary = "Has a convolution read an image in place of its blocks";
  let description = [{
    Some views and concatenations turn each block of pixels into one pixel with more channels. A
    convolution of that is one of the image itself, with its kernel, strides and pads multiplied by
    the size of a block. It has the same weights and as many products.
  }];
}

def ChannelsLast : Pass<"npu-channels-last", "::mlir::func::FuncOp"> {
  let summary = "Cancels the transposes around convolutions and pools";
  let description = [{
    The importer wraps each such op in transposes from and to ONNX's order. This
    pass moves transposes down through the ops between, until they meet and
    cancel. Those that reach an input or an output are left to the host, and the
    port is marked `npu.channels_last`. One that only reorders pixels also moves below
    a 1 x 1 convolution that leaves fewer channels.
  }];
}

def TakeParts : Pass<"npu-take-parts", "::mlir::func::FuncOp"> {
  let summary = "Replaces a slice of a concatenation with the parts that it takes";
  let description = [{
    The slice must take whole parts. It is followed through reshapes that keep the last axis, and
    through concatenations on other axes, if those are then no longer needed.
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
    `npu.pointwise`. Any arithmetic on one tensor becomes one formula, and a function of a
    concatenation moves into the stages of its parts. Afterwards each accumulator is the input of an
    output stage of its own.
  }];
}

def OrderChannels : Pass<"npu-order-channels", "::mlir::func::FuncOp"> {
  let summary = "Folds channel shuffles into weights";
  let description = [{
    Within each of its groups, a convolution can read and write its channels in any order. Depthwise
    convolutions, pools and stages pass an order on. Each convolution before a shuffle writes side by
    side the channels that go to the same readers, and each reader then takes one concatenation of a
    few slices. It runs after npu-fuse.
  }];
}
