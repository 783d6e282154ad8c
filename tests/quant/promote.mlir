// RUN: dx-opt %s --npu-promote="cycles=70" | FileCheck %s
// RUN: dx-opt %s --npu-promote="cycles=0" | FileCheck %s --check-prefix=NONE
// RUN: dx-opt %s --npu-promote-all | FileCheck %s --check-prefix=ALL

!t = tensor<10000x1xf32>
#range = #npu.range<[0.0], [1.0]>
#quiet = {sensitivity = dense<1.0> : tensor<1xf32>, exposure = dense<1.0> : tensor<1xf32>}
#noisy = {sensitivity = dense<9.0> : tensor<1xf32>, exposure = dense<9.0> : tensor<1xf32>}

// A wider tensor is written and read, for about 60 cycles in all, so there is room for one.
// NONE-NOT: npu.bits
// ALL-COUNT-4: npu.bits = 16
func.func @main(%x: !t {npu.range = #range}) -> !t {
  // CHECK: npu.pointwise %arg0 {npu.measures
  %0 = npu.pointwise %x {npu.range = #range, npu.measures = #quiet} : !t
  // CHECK-NEXT: npu.pointwise %0 {npu.bits = 16
  %1 = npu.pointwise %0 {npu.range = #range, npu.measures = #noisy} : !t
  // CHECK-NEXT: npu.pointwise %1 {npu.range
  %2 = npu.pointwise %1 {npu.range = #range} : !t
  return %2 : !t
}
