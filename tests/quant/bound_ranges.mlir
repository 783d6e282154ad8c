// RUN: dx-opt %s --npu-bound-ranges | FileCheck %s

!t = tensor<1x1x1x2xf32>
!weights = tensor<2x1x1x2xf32>
// From -10 to 245.
!q = !quant.uniform<u8:f32, 1.0:10>

// The first filter's sums lie between -20 - 245 and 490 + 10, and the second's within those.
// CHECK-LABEL: func @convolution
// CHECK: npu.conv {{.*}} {npu.range = #npu.range<[-2.650000e+02], [5.000000e+02]>}
// CHECK-NEXT: npu.pointwise {{.*}} npu.bits = 16 : i64, npu.range = #npu.range<[0.000000e+00], [5.030000e+02]>}
func.func @convolution(%x: !t {npu.encoding = !q}) -> !t attributes {npu.quantized} {
  %w = npu.constant dense<[[[[2.0, -1.0]]], [[[0.5, 0.5]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 apply <"max(x, 0)"> {bias = array<f32: 3.0>} : !t
  return %1 : !t
}

// CHECK-LABEL: func @elementwise
// CHECK-NEXT: npu.binary mul %arg0, %arg1 {npu.range = #npu.range<[-2.450000e+03], [6.002500e+04]>}
// CHECK-NEXT: npu.binary mul %arg0, %arg0 {npu.range = #npu.range<[0.000000e+00], [6.002500e+04]>}
// CHECK-NEXT: npu.binary greater %arg0, %arg1 {npu.range = #npu.range<[0.000000e+00], [1.000000e+00]>}
// CHECK-NEXT: npu.pointwise {{.*}}npu.range = #npu.range<[-5.000000e+02], [2.650000e+02]>
func.func @elementwise(%x: !t {npu.encoding = !q}, %y: !t {npu.encoding = !q}) -> (!t, !t, !t, !t) attributes {npu.quantized} {
  %0 = npu.binary mul %x, %y : (!t, !t) -> !t
  %1 = npu.binary mul %x, %x : (!t, !t) -> !t
  %2 = npu.binary greater %x, %y : (!t, !t) -> !t
  %3 = npu.pointwise %x plus %y : !t {addend_scale = -2.0 : f32} : !t
  return %0, %1, %2, %3 : !t, !t, !t, !t
}

// CHECK-LABEL: func @float_model
// CHECK-NEXT: npu.pointwise %arg0 apply <"abs(x)"> :
func.func @float_model(%x: !t {npu.encoding = !q}) -> !t {
  %0 = npu.pointwise %x apply <"abs(x)"> : !t
  return %0 : !t
}

// CHECK-LABEL: func @unbounded_input
// CHECK-NEXT: npu.pointwise %arg1 apply <"abs(x)"> :
func.func @unbounded_input(%x: !t {npu.encoding = !q}, %y: !t) -> (!t, !t) attributes {npu.quantized} {
  %0 = npu.pointwise %y apply <"abs(x)"> : !t
  return %x, %0 : !t, !t
}

// CHECK-LABEL: func @product_of_an_unquantized_product
// CHECK: npu.pointwise %1 {npu.bits = 16 : i64, npu.range
// CHECK: npu.pointwise %3 :
func.func @product_of_an_unquantized_product(%x: !t {npu.encoding = !q}) -> !t attributes {npu.quantized} {
  %w = npu.constant dense<1.0> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 : !t
  %2 = npu.conv %1, %w : (!t, !weights) -> !t
  %3 = npu.pointwise %2 : !t
  return %3 : !t
}

// CHECK-LABEL: func @mask
// CHECK-NEXT: npu.pointwise %arg0 {scale = array<f32: -1.000000e+04>}
func.func @mask(%x: !t {npu.encoding = !quant.uniform<u8:f32, 1.0>}) -> !t attributes {npu.quantized} {
  %0 = npu.pointwise %x {scale = array<f32: -1.0e4>} : !t
  return %0 : !t
}
