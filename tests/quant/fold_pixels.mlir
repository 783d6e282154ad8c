// RUN: dx-opt %s --npu-fold-pixels="scale=0.5 bias=-10" | FileCheck %s --check-prefixes=CHECK,EXACT
// RUN: dx-opt %s --npu-fold-pixels="scale=0.5 bias=-10.125" | FileCheck %s --check-prefixes=CHECK,OFFSET
// RUN: dx-opt %s --npu-fold-pixels="scale=0.5,2 bias=-10,-6" | FileCheck %s --check-prefixes=CHECK,CHANNELS
// RUN: dx-opt %s --npu-fold-pixels="scale=0.5,2 bias=-10,-6 axis-from-end=2" | FileCheck %s --check-prefixes=CHECK,PLANES

// No byte could be the zero point of these pixels.
// RUN: dx-opt %s > %t
// RUN: dx-opt %s --npu-fold-pixels="scale=0.5 bias=1" | diff %t -
// RUN: dx-opt %s --npu-fold-pixels="scale=0.5 bias=-128" | diff %t -

!t = tensor<1x2x2x2xf32>
!weights = tensor<2x1x1x2xf32>

// Zero is pixel 20, or pixel 20.25. The quarter step that is missed goes through the weights.
// CHECK-LABEL: func @convolution
// EXACT-SAME: {npu.encoding = !quant.uniform<u8:f32, 5.000000e-01:20>}
// OFFSET-SAME: {npu.encoding = !quant.uniform<u8:f32, 5.000000e-01:20>, npu.offset = array<f32: -1.250000e-01>}
// CHANNELS-SAME: {npu.encoding = !quant.uniform<u8:f32:3, {5.000000e-01:20,2.000000e+00:3}>}
// PLANES-SAME: {npu.channels_last, npu.encoding = !quant.uniform<u8:f32:3, {5.000000e-01:20,2.000000e+00:3}>}
// PLANES-NEXT: npu.transpose %arg0 [0, 3, 1, 2]
// CHECK: %[[Y:.+]] = npu.conv
// EXACT-NEXT: return %[[Y]]
// OFFSET-NEXT: %[[BIASED:.+]] = npu.pointwise %[[Y]] {bias = array<f32: -5.000000e-01, 1.000000e+00>}
// OFFSET-NEXT: return %[[BIASED]]
func.func @convolution(%x: !t) -> !t {
  %w = npu.constant dense<[[[[1.0, 3.0]]], [[[2.0, -10.0]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  return %0 : !t
}

// CHECK-LABEL: func @other_readers
// EXACT-NEXT: npu.pointwise %arg0 apply <"tanh(x)">
// OFFSET-NEXT: %[[X:.+]] = npu.pointwise %arg0 {bias = array<f32: -1.250000e-01>}
// OFFSET-NEXT: npu.pointwise %[[X]] apply <"tanh(x)">
func.func @other_readers(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"tanh(x)"> : !t
  return %0 : !t
}

// CHECK-LABEL: func @encoded_already
// CHECK-SAME: {npu.encoding = !quant.uniform<u8:f32, 1.000000e+00>}
// CHECK-NEXT: return %arg0
func.func @encoded_already(%x: !t {npu.encoding = !quant.uniform<u8:f32, 1.0>}) -> !t {
  return %x : !t
}
