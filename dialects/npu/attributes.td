#ifndef DX_NPU_ATTRIBUTES_TD
#define DX_NPU_ATTRIBUTES_TD

include "dialects/npu/base.td"

def Npu_CombineAttr : KeywordAttr<Npu_Dialect, "Combine", "combine", "::dx::kCombines"> {
  let summary = "How two values combine: add, sub, mul, min, max, greater, equal or argmax";
}

def Npu_FormulaAttr : Npu_Attr<"Formula", "formula"> {
  let summary = "A real function of `x`, such as \"mul(x, sigmoid(x))\"";
  let parameters = (ins "::dx::Formula":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::dx::Formula";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::dx::npu::FormulaAttr::get($_builder.getContext(), $0)";
}

def Npu_RangeAttr : Npu_Attr<"Range", "range"> {
  let summary = "The real values that a tensor must hold";
  let description = [{
    One pair of bounds for the whole tensor, or one for each channel. It stands
    as `npu.range` on a float op or an argument, with `npu.bits` if eight are
    not enough. Calibration fills in the ranges that are not known beforehand.
  }];
  let parameters = (ins "::mlir::DenseF32ArrayAttr":$low, "::mlir::DenseF32ArrayAttr":$high);
  let assemblyFormat = "`<` $low `,` $high `>`";
  let genVerifyDecl = 1;
}

#endif
