// RUN: dx-opt %s | dx-opt | FileCheck %s
// RUN: dx-opt %s --mlir-print-op-generic | dx-opt | FileCheck %s
// RUN: dx-opt %s --emit-bytecode | dx-opt | FileCheck %s

func.func @main() {
  // CHECK: atom.constant at 0 dense<1> : tensor<4xi8>
  %weights = atom.constant at 0 dense<1> : tensor<4xi8>
  // CHECK: atom.alloc 8 at 64
  %dram = atom.alloc 8 at 64
  // CHECK: atom.alloc 256 core 1
  %sram = atom.alloc 256 core 1
  // CHECK: %[[X:.+]] = atom.view %1[0] u8 (1,2,2,2):(8,4,2,1)
  %x = atom.view %dram[0] u8 (1, 2, 2, 2):(8, 4, 2, 1)
  // CHECK: atom.input %[[X]] {npu.name = "x"} as tensor<1x2x2x2xi8>
  atom.input %x {npu.name = "x"} as tensor<1x2x2x2xi8>
  %a = atom.view %sram[0] u8 (1, 2, 2, 2):(8, 4, 2, 1)
  %w = atom.view %sram[64] i8 (2, 1, 1, 2):(2, 2, 2, 1)
  %b = atom.view %sram[128] u8 (1, 2, 2, 2):(8, 4, 2, 1)
  %s = atom.view %sram[192] i32 (2, 3):(3, 1)
  // CHECK: atom.dma load core 1 %[[X]] to %4 signal [1, 5]
  atom.dma load core 1 %x to %a signal [1, 5]
  // CHECK: atom.matrix dense core 1 %4, %5 to %6 scale %7 wait [5] {input_zero = 3 : si32}
  atom.matrix dense core 1 %a, %w to %b scale %s wait [5] {input_zero = 3 : si32}
  // CHECK: atom.vector elementwise by mul core 1 %4, %6 to %6 plus %4
  atom.vector elementwise by mul core 1 %a, %b to %b plus %a
  // CHECK: atom.nop store core 1 wait [1, 2] signal [0, 3]
  atom.nop store core 1 wait [1, 2] signal [0, 3]
  // CHECK: atom.output %[[X]] {} as tensor<1x2x2x2xi8>
  atom.output %x {} as tensor<1x2x2x2xi8>
  return
}

// CHECK-LABEL: func @gather_and_host
func.func @gather_and_host() {
  %dram = atom.alloc 80
  %sram = atom.alloc 256 core 1
  %table = atom.view %dram[0] u8 (1, 1, 10, 8):(0, 0, 8, 1)
  %indices = atom.view %sram[0] i32 (1, 1, 1, 3):(0, 0, 0, 1)
  %rows = atom.view %sram[64] u8 (1, 1, 3, 8):(0, 0, 8, 1)
  // CHECK: atom.gather core 1 %2 at %3 to %4 wait [2] signal [1, 5]
  atom.gather core 1 %table at %indices to %rows wait [2] signal [1, 5]
  // CHECK: atom.host(%2) {graph = "\12\00"}
  atom.host(%table) {graph = "\12\00"}
  // CHECK: atom.output {npu.name = "y"} as tensor<?xf32, "host">
  atom.output {npu.name = "y"} as tensor<?xf32, "host">
  return
}
