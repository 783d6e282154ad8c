#ifndef DX_ATOM_OPS_TD
#define DX_ATOM_OPS_TD

include "dialects/npu/attributes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Atom_Dialect : Dialect {
  let name = "atom";
  let cppNamespace = "::dx::atom";
  let summary = "How the NPU computes it: one op for each hardware command";
  let description = [{
    Commands work on views of buffers, and stand in an order in which they could
    run one by one. `atom-allocate` gives the buffers addresses. Then
    `atom-synchronize` adds the semaphores that keep that order wherever engines
    share memory. docs/npu.md defines the commands and their rules.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["::dx::npu::NpuDialect"];
}

def Atom_Buffer : TypeDef<Atom_Dialect, "Buffer"> { let mnemonic = "buffer"; }
def Atom_View : TypeDef<Atom_Dialect, "View"> { let mnemonic = "view"; }

def Atom_EngineAttr : KeywordAttr<Atom_Dialect, "Engine", "engine", "::dx::kEngines">;
def Atom_OpcodeAttr : KeywordAttr<Atom_Dialect, "Opcode", "opcode", "::dx::kOpcodes">;
def Atom_DTypeAttr : KeywordAttr<Atom_Dialect, "DType", "dtype", "::dx::kStorageTypes">;

def Atom_LayoutAttr : AttrDef<Atom_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Sizes and strides in elements, such as (4, 8):(16, 1)";
  let parameters = (ins "::dx::Layout":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::dx::Layout";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::dx::atom::LayoutAttr::get($_builder.getContext(), $0)";
}

def Atom_CommandOp : OpInterface<"CommandOp"> {
  let cppNamespace = "::dx::atom";
  let methods = [
    InterfaceMethod<"The command. A buffer that has no address yet counts as lying at 0.",
      "::dx::Command", "getCommand">,
    InterfaceMethod<"", "void", "setWaits", (ins "::llvm::ArrayRef<int32_t>":$semaphores)>,
    InterfaceMethod<"Pairs of a core and one of its semaphores.",
      "void", "setSignals", (ins "::llvm::ArrayRef<int32_t>":$pairs)>];
}

class Atom_Op<string mnemonic, list<Trait> traits = []> : Op<Atom_Dialect, mnemonic, traits>;

defvar Natural = ConfinedAttr<I64Attr, [IntNonNegative]>;
defvar CoreNumber = ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<15>]>;

//===------------------------------------------------------------------------------------------===//
// Memory
//===------------------------------------------------------------------------------------------===//

def Atom_AllocOp : Atom_Op<"alloc"> {
  let summary = "Bytes in a core's SRAM, or with no core in DRAM";
  let description = "The buffer lives from the first op that uses a view of it to the last.";
  let arguments = (ins Natural:$bytes, OptionalAttr<CoreNumber>:$core, OptionalAttr<I64Attr>:$address);
  let results = (outs Atom_Buffer:$buffer);
  let assemblyFormat = "$bytes (`core` $core^)? (`at` $address^)? attr-dict";
}

def Atom_ConstantOp : Atom_Op<"constant"> {
  let summary = "A constant in DRAM";
  let arguments = (ins ElementsAttr:$value, OptionalAttr<I64Attr>:$address);
  let results = (outs Atom_Buffer:$buffer);
  let assemblyFormat = "(`at` $address^)? attr-dict $value";
}

def Atom_ViewOp : Atom_Op<"view", [Pure]> {
  let summary = "Elements of a buffer, from `offset` bytes on";
  let description = [{
    - (C1) The view lies inside its buffer.
  }];
  let arguments = (ins Atom_Buffer:$buffer, Natural:$offset, Atom_DTypeAttr:$element,
                       Atom_LayoutAttr:$layout);
  let results = (outs Atom_View:$view);
  let assemblyFormat = "$buffer `[` $offset `]` `` $element $layout attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = "::dx::Operand asOperand(::dx::Slot slot);";
}

class Atom_PortOp<string mnemonic> : Atom_Op<mnemonic> {
  let description = [{
    `tensor` and `port` are the type and the attributes that it had in the `npu` module.

    - (C1) The view is dense, in DRAM, and has the tensor's shape. A tensor on the host has none.
  }];
  let arguments = (ins Optional<Atom_View>:$view, TypeAttrOf<AnyRankedTensor>:$tensor,
    DictionaryAttr:$port);
  let assemblyFormat = "($view^)? $port `as` $tensor attr-dict";
  let hasVerifier = 1;
}

def Atom_InputOp : Atom_PortOp<"input"> { let summary = "The host has put an input here"; }
def Atom_OutputOp : Atom_PortOp<"output"> { let summary = "The host finds an output here"; }

def Atom_HostOp : Atom_Op<"host"> {
  let summary = "The host runs a graph, after all the commands above and before all those below";
  let description = "`graph` is a serialized HostGraph. Each of its ports in DRAM has a view.";
  let arguments = (ins Variadic<Atom_View>:$views, StrAttr:$graph);
  let assemblyFormat = "`(` $views `)` attr-dict";
}

//===------------------------------------------------------------------------------------------===//
// Commands
//===------------------------------------------------------------------------------------------===//

class Atom_Command<string mnemonic, list<Trait> traits = []>
    : Atom_Op<mnemonic, !listconcat([DeclareOpInterfaceMethods<Atom_CommandOp>], traits)> {
  dag common = (ins CoreNumber:$core, DefaultValuedAttr<DenseI32ArrayAttr, "{}">:$waits,
                    DefaultValuedAttr<DenseI32ArrayAttr, "{}">:$signals);
  string semaphores = " (`wait` $waits^)? (`signal` $signals^)? attr-dict";
  let hasVerifier = 1;
}

def Atom_NopOp : Atom_Command<"nop"> {
  let summary = "Only waits and signals, when a neighbour has too many of either";
  let arguments = !con((ins Atom_EngineAttr:$engine), common);
  let assemblyFormat = "`` $engine `core` $core" # semaphores;
}

def Atom_GatherOp : Atom_Command<"gather"> {
  let summary = "Loads the rows of a table in DRAM, by indices in SRAM";
  let arguments = !con((ins Atom_View:$input, Atom_View:$indices, Atom_View:$output), common);
  let assemblyFormat = "`core` $core $input `at` $indices `to` $output" # semaphores;
}

def Atom_DmaOp : Atom_Command<"dma"> {
  let summary = "Copies a view, on the load or the store engine";
  let description = [{
    - (C1) A load may have several outputs. They are one view, at one address, in different cores.
  }];
  let arguments = !con((ins Atom_EngineAttr:$engine, Atom_View:$input,
                            Variadic<Atom_View>:$outputs), common);
  let assemblyFormat = "`` $engine `core` $core $input `to` $outputs" # semaphores;
}

class Atom_Pair<string default> : DefaultValuedAttr<
    ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>, default>;

// The operands are in the order of dx::Slot.
class Atom_Computation<string mnemonic> : Atom_Command<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = !con((ins Atom_View:$input, Optional<Atom_View>:$other,
    Optional<Atom_View>:$partial, Optional<Atom_View>:$addend, Atom_View:$output,
    Optional<Atom_View>:$zero_points, Optional<Atom_View>:$scale,
    Optional<Atom_View>:$addend_scale, Optional<Atom_View>:$table,
    Optional<Atom_View>:$output_scale,
    Atom_OpcodeAttr:$opcode, OptionalAttr<Npu_CombineAttr>:$combine, UnitAttr:$raw,
    Atom_Pair<"{1, 1}">:$kernel, Atom_Pair<"{1, 1}">:$step, Atom_Pair<"{1, 1}">:$dilation,
    Atom_Pair<"{0, 0}">:$pad, DefaultValuedAttr<SI32Attr, "0">:$input_zero,
    DefaultValuedAttr<SI32Attr, "0">:$other_zero, DefaultValuedAttr<SI32Attr, "0">:$left_shift,
    DefaultValuedAttr<SI32Attr, "INT32_MIN">:$low, DefaultValuedAttr<SI32Attr, "INT32_MAX">:$high,
    UnitAttr:$add_after, DefaultValuedAttr<SI32Attr, "0">:$output_zero), common);
  let assemblyFormat = [{
    `` $opcode (`by` `` $combine^)? `core` $core $input (`,` $other^)? `to` $output
    oilist(`partial` $partial | `plus` $addend | `zero_points` $zero_points | `scale` $scale
           | `addend_scale` $addend_scale | `table` $table | `output_scale` $output_scale)
  }] # semaphores;
}

def Atom_MatrixOp : Atom_Computation<"matrix"> { let summary = "A dense or depthwise product"; }
def Atom_VectorOp : Atom_Computation<"vector"> { let summary = "A command of the vector engine"; }

#endif
