#ifndef DX_NPU_BASE_TD
#define DX_NPU_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Npu_Dialect : Dialect {
  let name = "npu";
  let cppNamespace = "::dx::npu";
  let summary = "What a network computes, on whole tensors";
  let description = [{
    Tensors have static shapes, and images have channels last. A module is
    first all `f32`. After quantization its stored tensors have `quant` types,
    and it fixes every bit of every result.

    Ops that add or multiply give accumulators, `i32` or `i48`. Each goes to one
    output stage: `npu.pointwise` in float, `npu.rescale` in integers. So bias,
    activation and rounding are defined once, and not in every op.
  }];
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::quant::QuantDialect"];
  let extraClassDeclaration = [{
    /// A new name for a resource blob, the same in every run.
    std::string nextBlobName() { return "blob" + std::to_string(blobs_++); }

  private:
    int64_t blobs_ = 0;

  public:
  }];
}

class Npu_Attr<string name, string keyword> : AttrDef<Npu_Dialect, name> {
  let mnemonic = keyword;
}

// An enum of the product's own, written as the keyword that `nameOf` gives it.
class KeywordParameter<string type, string count> : AttrOrTypeParameter<type, "a keyword"> {
  let printer = "$_printer << ::dx::nameOf($_self)";
  let parser = "::dx::parseKeyword<" # type # ">($_parser, " # count # ")";
}

class KeywordAttr<Dialect dialect, string name, string keyword, string count>
    : AttrDef<dialect, name> {
  let mnemonic = keyword;
  let parameters = (ins KeywordParameter<"::dx::" # name, count>:$value);
  // This prints a space first, which parts the keyword from the mnemonic in bytecode. So an op's
  // format puts `` before it, to leave out its own.
  let assemblyFormat = "$value";
  let returnType = "::dx::" # name;
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = cppNamespace # "::" # name # "Attr::get($_builder.getContext(), $0)";
}

#endif
