// What the stages ask of an op. The last four are implemented beside the stage that asks, which
// has the libraries that they need.
#ifndef DX_NPU_INTERFACES_TD
#define DX_NPU_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Npu_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::dx::npu";
}

def Npu_ViewOp : Npu_Interface<"ViewOp"> {
  let description = "Picks or reorders the elements of its one operand.";
  let methods = [InterfaceMethod<
    "The result's layout and offset, if the operand has `layout` and strides can express it.",
    "std::optional<std::pair<::dx::Layout, int64_t>>", "view", (ins "const ::dx::Layout &":$layout)>];
}

def Npu_Transposable : Npu_Interface<"Transposable"> {
  let description = "Can work with the axes of its operands and its result in another order.";
  let methods = [
    InterfaceMethod<"Whether this one can.", "bool", "canTranspose", (ins), "", "return true;">,
    InterfaceMethod<"Reorders the attributes that speak of axes, as NumPy's transpose would.",
      "void", "transposeAttributes", (ins "::dx::DimsRef":$order), "", "(void)order;">];
}

def Npu_Accumulating : Npu_Interface<"Accumulating"> {
  let description = "May give accumulators, which only an output stage can store.";
  let methods = [
    InterfaceMethod<"Whether this one does.", "bool", "accumulates", (ins), "", "return true;">,
    InterfaceMethod<"Its multiply-accumulates on the matrix engine.",
      "int64_t", "getMacs", (ins), "", "return 0;">];
}

def Npu_Evaluable : Npu_Interface<"Evaluable"> {
  let methods = [InterfaceMethod<"Prepares the op's arithmetic, float or integer, for many runs.",
    "::dx::Evaluation", "prepare">];
}

def Npu_Differentiable : Npu_Interface<"Differentiable"> {
  let methods = [InterfaceMethod<"Prepares to take gradients from a float result to the operands.",
                                 "::dx::Backward", "differentiate">];
}

def Npu_Quantizable : Npu_Interface<"Quantizable"> {
  let methods = [InterfaceMethod<"Turns the op into integers. The ops before it already are.",
    "void", "quantize", (ins "::dx::Quantizer &":$quantizer)>];
}

def Npu_Lowerable : Npu_Interface<"Lowerable"> {
  let methods = [InterfaceMethod<"Describes the loops and the command that compute the integer op.",
    "void", "lower", (ins "::dx::Lowering &":$lowering)>];
}

#endif
