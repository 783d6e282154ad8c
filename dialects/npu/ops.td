#ifndef DX_NPU_OPS_TD
#define DX_NPU_OPS_TD

include "dialects/npu/attributes.td"
include "dialects/npu/interfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Npu_Quantized : Type<CPred<"::llvm::isa<::mlir::quant::UniformQuantizedType, "
                               "::mlir::quant::UniformQuantizedPerAxisType>($_self)">, "quantized">;

def Npu_Float : StaticShapeTensorOf<[F32]>;
def Npu_Integers : StaticShapeTensorOf<[Npu_Quantized]>;
def Npu_Stored : StaticShapeTensorOf<[F32, Npu_Quantized]>;
def Npu_Result : StaticShapeTensorOf<[F32, Npu_Quantized, I32, I<48>]>;
def Npu_Rescales : RankedTensorOf<[I32], [HasAnyRankOfPred<[2]>, HasStaticShapePred]>;

class Npu_Op<string mnemonic, list<Trait> traits = []>
    : Op<Npu_Dialect, mnemonic, !listconcat([Pure], traits)> {
  let hasVerifier = 1;
}

class Npu_Dims<int count, string default> : DefaultValuedAttr<
    ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<count>]>, default>;

defvar Types = "attr-dict `:` functional-type(operands, results)";
defvar Unary = "attr-dict `:` type($input) `->` type($result)";

def Npu_ConstantOp : Npu_Op<"constant"> {
  let summary = "A constant";
  let description = [{
    - (C1) `value` has the result's shape, and its element or storage type.
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "attr-dict custom<Constant>($value, type($result))";
}

//===------------------------------------------------------------------------------------------===//
// Arithmetic
//===------------------------------------------------------------------------------------------===//

class Npu_WindowOp<string mnemonic, list<Trait> traits> : Npu_Op<mnemonic, traits> {
  // Pads are top, left, bottom, right.
  dag window = (ins Npu_Dims<2, "{1, 1}">:$strides, Npu_Dims<2, "{1, 1}">:$dilations,
                    Npu_Dims<4, "{0, 0, 0, 0}">:$pads);
  let results = (outs Npu_Result:$result);
}

def Npu_ConvOp : Npu_WindowOp<"conv", [DeclareOpInterfaceMethods<Npu_Accumulating, ["getMacs"]>]> {
  let summary = "Convolves images with constant weights";
  let description = [{
    The sum over each window of `(input - zero point) * (weight - zero point)`.
    Padding adds nothing. A fully connected layer is a 1x1 convolution.

    - (C1) `input` is NxHxWxC, and `weights` a constant of OxKHxKWxI. There are
      C / I groups, which must divide O.
    - (C2) `result` has as many windows as fit the padded input, and O channels.
  }];
  let arguments = !con((ins Npu_Stored:$input, Npu_Stored:$weights), window);
  let assemblyFormat = !strconcat("$input `,` $weights ", Types);
  let extraClassDeclaration = [{
    ::dx::Window getWindow();
    int64_t getGroups();
  }];
}

def Npu_MatMulOp : Npu_Op<"matmul", [DeclareOpInterfaceMethods<Npu_Accumulating, ["getMacs"]>]> {
  let summary = "Multiplies batches of matrices";
  let description = [{
    Both operands may be activations, and lose their zero points first.

    - (C1) `lhs` is BxMxK, `rhs` is BxKxN, and `result` is BxMxN.
  }];
  let arguments = (ins Npu_Stored:$lhs, Npu_Stored:$rhs);
  let results = (outs Npu_Result:$result);
  let assemblyFormat = !strconcat("$lhs `,` $rhs ", Types);
}

def Npu_PoolOp : Npu_WindowOp<"pool", [DeclareOpInterfaceMethods<Npu_Accumulating, ["accumulates"]>]> {
  let summary = "Combines the values in each window";
  let description = [{
    Works on stored values. A sum counts padding as a real zero, and gives
    accumulators. Min and max pass over padding, and keep the input's type.

    - (C1) `input` is NxHxWxC, and `combine` is add, min or max.
    - (C2) `result` has as many windows as fit the padded input.
  }];
  let arguments = !con((ins Npu_CombineAttr:$combine, Npu_Stored:$input,
                            ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$kernel), window);
  let assemblyFormat = !strconcat("`` $combine $input $kernel ", Unary);
  let extraClassDeclaration = "::dx::Window getWindow();";
}

def Npu_ReduceOp : Npu_Op<"reduce", [Npu_Transposable,
                                     DeclareOpInterfaceMethods<Npu_Accumulating, ["accumulates"]>]> {
  let summary = "Combines values along the axes on which the result has size 1";
  let description = [{
    Works on stored values. A sum gives accumulators, and so does argmax: the position of the first
    of the largest values. Min and max keep the type.

    - (C1) Each axis of `result` has the input's size, or size 1.
    - (C2) `combine` is add, min or max, or argmax along one axis.
  }];
  let arguments = (ins Npu_CombineAttr:$combine, Npu_Stored:$input);
  let results = (outs Npu_Result:$result);
  let assemblyFormat = !strconcat("`` $combine $input ", Unary);
  let extraClassDeclaration = [{
    /// How many values go into each result.
    int64_t getCount();
    ::dx::Dims getAxes();
  }];
}

def Npu_BinaryOp : Npu_Op<"binary", [Npu_Accumulating, Npu_Transposable]> {
  let summary = "Combines two tensors, element by element";
  let description = [{
    Both operands lose their zero points first. Comparisons give 1 or 0.

    - (C1) Both have the result's rank, and broadcast to its shape.
    - (C2) `combine` is not argmax.
  }];
  let arguments = (ins Npu_CombineAttr:$combine, Npu_Stored:$lhs, Npu_Stored:$rhs);
  let results = (outs Npu_Result:$result);
  let assemblyFormat = !strconcat("`` $combine $lhs `,` $rhs ", Types);
}

def Npu_ResizeOp : Npu_Op<"resize", [Npu_Accumulating]> {
  let summary = "Resamples axis 1";
  let description = [{
    Row `i` of the result is the sum of `weights[i][tap] * input[positions[i] + tap]`, on stored
    values. Integer weights add up to the same in every row, so a zero point stays one.

    - (C1) `input` has four axes, and `weights` is a constant of rows x taps.
    - (C2) There is a position for each row. They never fall, and every tap lies inside the input.
  }];
  let arguments = (ins Npu_Stored:$input, Npu_Stored:$weights, DenseI64ArrayAttr:$positions);
  let results = (outs Npu_Result:$result);
  let assemblyFormat = !strconcat("$input `,` $weights `from` $positions ", Types);
}

def Npu_PointwiseOp : Npu_Op<"pointwise", [AllTypesMatch<["input", "result"]>,
    DeclareOpInterfaceMethods<Npu_Transposable, ["canTranspose"]>]> {
  let summary = "The output stage, in float";
  let description = [{
    `function(input * scale + bias)`. The addend, times `addend_scale`, is added
    to the function's argument, or with `add_after` to its result.

    - (C1) `scale` and `bias` have one value, or one for each channel.
    - (C2) `addend` has the input's rank, and broadcasts to its shape.
  }];
  let arguments = (ins Npu_Float:$input, Optional<Npu_Float>:$addend,
    DefaultValuedAttr<Npu_FormulaAttr, "::dx::Formula()">:$function,
    DefaultValuedAttr<DenseF32ArrayAttr, "{1.0f}">:$scale,
    DefaultValuedAttr<DenseF32ArrayAttr, "{0.0f}">:$bias,
    DefaultValuedAttr<F32Attr, "1.0f">:$addend_scale, UnitAttr:$add_after);
  let results = (outs Npu_Float:$result);
  let assemblyFormat = [{
    $input (`apply` $function^)? (`plus` $addend^ `:` type($addend))? attr-dict `:` type($input)
  }];
  let extraClassDeclaration = [{
    /// Whether all channels have one scale and one bias.
    bool isUniform() { return getScale().size() == 1 && getBias().size() == 1; }
  }];
}

def Npu_RescaleOp : Npu_Op<"rescale", [AttrSizedOperandSegments,
                                       AllShapesMatch<["input", "result"]>]> {
  let summary = "The output stage, in integers";
  let description = [{
    Takes accumulators or stored values through the seven steps in docs/npu.md.
    Only its operands and attributes decide the result; the types' scales do not.

    - (C1) Each list of rescales is a constant of 1x3 or of channels x 3.
    - (C2) `table` is a constant of 513 knots.
    - (C3) `addend` has the input's rank, and broadcasts to its shape.
    - (C4) `low <= high`, and `left_shift` is at most 15.
  }];
  let arguments = (ins Npu_Result:$input, Optional<Npu_Rescales>:$scale,
    Optional<Npu_Integers>:$addend, Optional<Npu_Rescales>:$addend_scale,
    Optional<1DTensorOf<[I16]>>:$table, Optional<Npu_Rescales>:$output_scale,
    DefaultValuedAttr<SI32Attr, "0">:$left_shift, DefaultValuedAttr<SI32Attr, "INT32_MIN">:$low,
    DefaultValuedAttr<SI32Attr, "INT32_MAX">:$high, UnitAttr:$add_after,
    DefaultValuedAttr<SI32Attr, "0">:$zero_point);
  let results = (outs Npu_Integers:$result);
  let assemblyFormat = !strconcat([{
    $input (`scale` $scale^)? (`plus` $addend^)? (`addend_scale` $addend_scale^)?
    (`table` $table^)? (`output_scale` $output_scale^)?
  }], Types);
  let extraClassDeclaration = "::dx::StageSettings getSettings();";
}

def Npu_SoftmaxOp : Npu_Op<"softmax", [AllTypesMatch<["input", "result"]>,
    DeclareOpInterfaceMethods<Npu_Transposable, ["transposeAttributes"]>]> {
  let summary = "Softmax along one axis. It is decomposed before calibration";
  let description = [{
    - (C1) `axis` is an axis of the input.
  }];
  let arguments = (ins Npu_Float:$input, I64Attr:$axis);
  let results = (outs Npu_Float:$result);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` type($input)";
}

//===------------------------------------------------------------------------------------------===//
// Data movement. No value changes.
//===------------------------------------------------------------------------------------------===//

class Npu_ViewOpBase<string mnemonic, list<Trait> traits = []>
    : Npu_Op<mnemonic, !listconcat([DeclareOpInterfaceMethods<Npu_ViewOp>], traits)> {
  let arguments = (ins Npu_Stored:$input);
  let results = (outs Npu_Stored:$result);
  let assemblyFormat = !strconcat("$input ", Unary);
}

def Npu_ReshapeOp : Npu_ViewOpBase<"reshape"> {
  let summary = "The same elements in the same order, in another shape";
  let description = [{
    - (C1) `result` has as many elements as `input`.
  }];
}

def Npu_BroadcastOp : Npu_ViewOpBase<"broadcast", [Npu_Transposable]> {
  let summary = "Repeats axes of size 1";
  let description = [{
    - (C1) `input` has the result's rank, and broadcasts to its shape.
  }];
}

def Npu_TransposeOp : Npu_ViewOpBase<"transpose"> {
  let summary = "Reorders axes: axis `i` of the result is axis `order[i]` of the input";
  let description = [{
    - (C1) `order` has each axis once, and gives the result's shape.
  }];
  let arguments = (ins Npu_Stored:$input, DenseI64ArrayAttr:$order);
  let assemblyFormat = !strconcat("$input $order ", Unary);
}

def Npu_SliceOp : Npu_ViewOpBase<"slice", [
    DeclareOpInterfaceMethods<Npu_Transposable, ["transposeAttributes"]>]> {
  let summary = "The elements from `origin` on, `steps` apart";
  let description = [{
    - (C1) Steps are positive, and the slice lies inside the input.
  }];
  let arguments = (ins Npu_Stored:$input, DenseI64ArrayAttr:$origin, DenseI64ArrayAttr:$steps);
  let assemblyFormat = !strconcat("$input `from` $origin `step` $steps ", Unary);
}

def Npu_ConcatOp : Npu_Op<"concat", [
    DeclareOpInterfaceMethods<Npu_Transposable, ["transposeAttributes"]>]> {
  let summary = "Joins tensors along an axis";
  let description = [{
    - (C1) The parts match the result on every other axis, and add up to it on `axis`.
    - (C2) Each part has the scales and zero points of its place in the result.
  }];
  let arguments = (ins Variadic<Npu_Stored>:$parts, I64Attr:$axis);
  let results = (outs Npu_Stored:$result);
  let assemblyFormat = !strconcat("$parts `axis` $axis ", Types);
  let extraClassDeclaration = [{
    /// Where the parts lie in the result.
    std::vector<::dx::Box> getBoxes();
  }];
}

def Npu_SelectOp : Npu_Op<"select", [Npu_Transposable]> {
  let summary = "Takes `on_true` where the condition is not zero, and `on_false` elsewhere";
  let description = [{
    - (C1) All three have the result's rank, and broadcast to its shape.
    - (C2) Both choices have the result's element type.
  }];
  let arguments = (ins Npu_Stored:$condition, Npu_Stored:$on_true, Npu_Stored:$on_false);
  let results = (outs Npu_Stored:$result);
  let assemblyFormat = !strconcat("$condition `,` $on_true `,` $on_false ", Types);
}

def Npu_GatherOp : Npu_Op<"gather"> {
  let summary = "The entries of axis 1 at some indices, which are clamped";
  let description = [{
    - (C1) `input` is AxRxB, `indices` has N entries, and `result` is AxNxB, of the input's type.
    - (C2) Integer indices have 32 bits.
  }];
  let arguments = (ins Npu_Stored:$input, Npu_Stored:$indices);
  let results = (outs Npu_Stored:$result);
  let assemblyFormat = !strconcat("$input `at` $indices ", Types);
}

def Npu_FilterOp : Npu_Op<"filter"> {
  let summary = "Keeps the rows of whole numbers whose last entry reaches a threshold";
  let description = [{
    In each block, the first row of the result starts with their count, and they follow it in order.
    All else is zero.

    - (C1) `input` is blocks x rows x entries, and `result` has one more row.
  }];
  let arguments = (ins Npu_Stored:$input, SI32Attr:$threshold);
  let results = (outs Npu_Stored:$result);
  let assemblyFormat = !strconcat("$input `from` $threshold ", Unary);
}

def Npu_PadOp : Npu_Op<"pad", [
    DeclareOpInterfaceMethods<Npu_Transposable, ["transposeAttributes"]>]> {
  let summary = "Surrounds a tensor with a value. It is decomposed before calibration";
  let description = [{
    - (C1) The input, placed at `origin`, lies inside the result.
  }];
  let arguments = (ins Npu_Float:$input, DenseI64ArrayAttr:$origin, F32Attr:$value);
  let results = (outs Npu_Float:$result);
  let assemblyFormat = !strconcat("$input `at` $origin `with` $value ", Unary);
}

//===------------------------------------------------------------------------------------------===//
// The host
//===------------------------------------------------------------------------------------------===//

def Npu_KernelOp : Npu_Op<"kernel", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "An ONNX op that a user's kernel computes";
  let description = [{
    `settings` are the node's attributes, as JSON. In floats, the kernel's reference gives the
    result. In integers, `commands` does: `atom` ops for `target`, a serialized Target, whose
    buffers in SRAM have their addresses. They have all of SRAM to themselves.

    - (C1) In integers it has commands and a target, and in floats neither.
  }];
  let arguments = (ins Variadic<Npu_Stored>:$inputs, StrAttr:$op, StrAttr:$settings,
                       OptionalAttr<StrAttr>:$target);
  let results = (outs Npu_Stored:$result);
  let regions = (region AnyRegion:$commands);
  let assemblyFormat = !strconcat("$op `(` $inputs `)` $commands ", Types);
}

def Npu_HostOp : Npu_Op<"host"> {
  let summary = "ONNX nodes that ONNX Runtime runs";
  let description = [{
    `graph` is a serialized HostGraph, whose ports have only names and types. A tensor that the NPU
    never sees has the encoding "host": it is not quantized, and its shape may be open.
    `annotations` holds, for each result, the attributes that other ops carry for theirs.

    - (C1) The graph has a port for each operand and each result. Any other input is marked as on the
      host already: it is the model's input of that name, as it was given.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$inputs, StrAttr:$graph,
    DictArrayAttr:$annotations);
  let results = (outs Variadic<AnyRankedTensor>:$outputs);
  let assemblyFormat = !strconcat("`(` $inputs `)` ", Types);
}

#endif
