// Weights that are multiples of one step, as a quantized model's are, keep their values exactly.
// RUN: dx-opt %s --npu-quantize | FileCheck %s

!t = tensor<1x1x1x2xf32>
!weights = tensor<2x1x1x2xf32>
#bytes = #npu.range<[0.0], [255.0]>

// With 127 steps to the largest weight, a third and a 64th of it would be rounded.
// CHECK-LABEL: func @within_a_signed_byte
// CHECK: npu.constant dense<{{\[+}}42, -126{{[][, ]+}}1, 64{{\]+}}> {{.*}}<i8:f32:0, {5.000000e-01,2.500000e-01}>
func.func @within_a_signed_byte(%x: !t {npu.range = #bytes}) -> !t {
  %w = npu.constant dense<[[[[21.0, -63.0]]], [[[0.25, 16.0]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.range = #bytes} : !t
  return %1 : !t
}

// Steps from -53 to 200 fit a byte if zero is -73.
// CHECK-LABEL: func @with_a_zero_point
// CHECK: npu.constant dense<{{\[+}}-126, 127{{[][, ]+}}-72, 27{{\]+}}> {{.*}}<i8:f32:0, {1.000000e+00:-73,5.000000e-01:-73}>
func.func @with_a_zero_point(%x: !t {npu.range = #bytes}) -> !t {
  %w = npu.constant dense<[[[[-53.0, 200.0]]], [[[0.5, 50.0]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.range = #bytes} : !t
  return %1 : !t
}

// No one zero point brings both filters within a byte.
// CHECK-LABEL: func @in_two_bytes
// CHECK: npu.constant dense<{{\[+}}1, 255{{[][, ]+}}-255, 1{{\]+}}> {{.*}}<i16:f32:0, {1.000000e+00,2.000000e+00}>
func.func @in_two_bytes(%x: !t {npu.range = #bytes}) -> !t {
  %w = npu.constant dense<[[[[1.0, 255.0]]], [[[-510.0, 2.0]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.range = #bytes} : !t
  return %1 : !t
}

// The second filter is on no grid, so both get 127 steps.
// CHECK-LABEL: func @off_the_grid
// CHECK: npu.constant dense<{{\[+}}42, -127{{[][, ]+}}127, -3{{\]+}}> {{.*}}<i8:f32:0, {1.500000e+00,1.000000e+00}>
func.func @off_the_grid(%x: !t {npu.range = #bytes}) -> !t {
  %w = npu.constant dense<[[[[63.5, -190.5]]], [[[127.0, -3.4]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.range = #bytes} : !t
  return %1 : !t
}
