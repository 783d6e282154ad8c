// RUN: split-file %s %t
// RUN: not dx-opt %t/large.mlir --atom-allocate=target=tiny 2>&1 | FileCheck %s --check-prefix=FULL
// RUN: not dx-opt %t/large.mlir --atom-synchronize 2>&1 | FileCheck %s --check-prefix=UNPLACED
// RUN: not dx-opt %t/float.mlir --npu-to-atom 2>&1 | FileCheck %s --check-prefix=FLOAT

// FULL: it does not fit SRAM
// FULL-NEXT: no 65537 bytes of the 65536 are free
// UNPLACED: run atom-allocate first
// FLOAT: run npu-quantize first

//--- large.mlir
func.func @main() {
  %0 = atom.alloc 65537 core 0
  %a = atom.view %0[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.vector copy core 0 %a to %a
  return
}

//--- float.mlir
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  return %x : tensor<2xf32>
}
