// RUN: dx-opt %s --atom-allocate=target=tiny | FileCheck %s

// Constants come first, on multiples of 64, and equal ones are stored once. An input and an
// output that are alive together lie apart.
// CHECK-LABEL: func @dram
// CHECK-NEXT: atom.constant at 0 dense<1>
// CHECK-NEXT: atom.constant at 128 dense<2>
// CHECK-NEXT: atom.constant at 0 dense<1>
// CHECK-NEXT: atom.alloc 128 at 192
// CHECK-NEXT: atom.alloc 4 at 320
func.func @dram() {
  %a = atom.constant dense<1> : tensor<65xi8>
  %b = atom.constant dense<2> : tensor<4xi8>
  %c = atom.constant dense<1> : tensor<65xi8>
  %0 = atom.alloc 128
  %1 = atom.alloc 4
  %x = atom.view %0[0] u8 (128):(1)
  %y = atom.view %1[0] u8 (4):(1)
  atom.input %x {} as tensor<128xi8>
  atom.output %y {} as tensor<4xi8>
  return
}

// Two of these fill the SRAM, so the third takes the place of the first, which is dead by then.
// CHECK-LABEL: func @sram
// CHECK-NEXT: atom.alloc 32768 core 0 at 0
// CHECK-NEXT: atom.alloc 32768 core 0 at 32768
// CHECK-NEXT: atom.alloc 32768 core 0 at 0
func.func @sram() {
  %0 = atom.alloc 32768 core 0
  %1 = atom.alloc 32768 core 0
  %2 = atom.alloc 32768 core 0
  %a = atom.view %0[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %b = atom.view %1[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %c = atom.view %2[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.vector copy core 0 %a to %b
  atom.vector copy core 0 %b to %c
  return
}
