// RUN: dx-opt %s --npu-quantize --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<1x1x1x2xf32>
!weights = tensor<2x1x1x2xf32>

// The input's 255 steps span 127.5, so each is 1/2, and zero is step 20.
// The filters' scales are 127 / 127 and 31.75 / 127, so their sums count in 1/2 and 1/8.
// The biases are then 6 and -8 counts. In output steps of 2, a count is 2^30 >> 32 and 2^30 >> 34.
// But sums this small are first shifted left by 4, and offsets and shifts grow to match.
// CHECK-LABEL: func @convolution
// CHECK-SAME: !quant.uniform<u8:f32, 5.000000e-01:20>
// CHECK: %[[W:.+]] = npu.constant dense<{{\[+}}127, -3{{[][, ]+}}5, -127{{\]+}}> {{.*}}<i8:f32:0, {1.000000e+00,2.500000e-01}>
// CHECK: %[[SUMS:.+]] = npu.conv %arg0, %[[W]] {{.*}} -> tensor<1x1x1x2xi32>
// CHECK: %[[S:.+]] = npu.constant dense<{{\[}}[96, 1073741824, 36], [-128, 1073741824, 38]]>
// CHECK: npu.rescale %[[SUMS]] scale %[[S]] {high = 3 : si32, left_shift = 4 : si32, low = 0 : si32, zero_point = 5 : si32}
// CHECK-SAME: -> tensor<1x1x1x2x!quant.uniform<u8:f32, 2.000000e+00:5>>
func.func @convolution(%x: !t {npu.range = #npu.range<[-10.0], [117.5]>}) -> !t {
  %w = npu.constant dense<[[[[127.0, -3.4]]], [[[1.2, -31.75]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 apply <"min(max(x, 0), 6)"> {bias = array<f32: 3.0, -1.0>, npu.range = #npu.range<[-10.0], [500.0]>} : !t
  return %1 : !t
}

// Steps of 1 and 1/4: the weights of the second channel shrink to a quarter. With 16 bits, zero is
// step 4 above -32768, and sums have 48 bits.
// CHECK-LABEL: func @sixteen_bits_for_each_channel
// CHECK-SAME: !quant.uniform<i16:f32:3, {1.000000e+00:-32768,2.500000e-01:-32764}>
// CHECK: npu.constant dense<{{\[+}}127, 10{{[][, ]+}}-50, 127{{\]+}}>
// CHECK: npu.conv {{.*}} -> tensor<1x1x1x2xi48>
// CHECK: npu.rescale {{.*}} -> tensor<1x1x1x2x!quant.uniform<u8:f32:3, {1.000000e+00,2.000000e+00:255}>>
func.func @sixteen_bits_for_each_channel(%x: !t {npu.bits = 16, npu.range = #npu.range<[0.0, -1.0], [65535.0, 16382.75]>}) -> !t {
  %w = npu.constant dense<[[[[127.0, 40.0]]], [[[-50.0, 508.0]]]]> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.range = #npu.range<[0.0, -510.0], [255.0, 0.0]>} : !t
  return %1 : !t
}

// -----

!t = tensor<2xf32>

// Each part is made in the encoding of the whole, so nothing is rounded twice.
// CHECK-LABEL: func @concatenation
// CHECK: %[[A:.+]] = npu.rescale %arg0 {{.*}} -> tensor<2x!quant.uniform<u8:f32, 2.000000e+00>>
// CHECK: %[[C:.+]] = npu.constant dense<[2, 255]>
// CHECK: npu.concat %[[A]], %[[C]] {{.*}} -> tensor<4x!quant.uniform<u8:f32, 2.000000e+00>>
func.func @concatenation(%x: !t {npu.range = #npu.range<[0.0], [255.0]>}) -> tensor<4xf32> {
  %c = npu.constant dense<[4.2, 510.0]> : !t
  %0 = npu.pointwise %x apply <"max(x, 1)"> {npu.range = #npu.range<[1.0], [255.0]>} : !t
  %1 = npu.concat %0, %c axis 0 {npu.range = #npu.range<[1.0], [510.0]>} : (!t, !t) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// A slice and a maximum change no value, so they keep their channels' encodings.
// CHECK-LABEL: func @left_alone
// CHECK-NEXT: npu.slice {{.*}} -> tensor<2x2x!quant.uniform<u8:f32:1, {1.000000e+00,3.000000e+00}>>
// CHECK-NEXT: npu.reduce max {{.*}} -> tensor<1x2x!quant.uniform<u8:f32:1, {1.000000e+00,3.000000e+00}>>
// CHECK-NEXT: return
func.func @left_alone(%x: tensor<2x3xf32> {npu.range = #npu.range<[0.0, 0.0, 0.0], [255.0, 510.0, 765.0]>}) -> tensor<1x2xf32> {
  %0 = npu.slice %x from [0, 0] step [1, 2] : tensor<2x3xf32> -> tensor<2x2xf32>
  %1 = npu.reduce max %0 : tensor<2x2xf32> -> tensor<1x2xf32>
  return %1 : tensor<1x2xf32>
}

// A transpose mixes the channels, so they first take one encoding that holds them all.
// CHECK-LABEL: func @channels_are_mixed
// CHECK: %[[X:.+]] = npu.rescale %arg0 {{.*}} -> tensor<2x2x!quant.uniform<u8:f32, 2.000000e+00>>
// CHECK-NEXT: npu.transpose %[[X]]
func.func @channels_are_mixed(%x: tensor<2x2xf32> {npu.range = #npu.range<[0.0, 0.0], [255.0, 510.0]>}) -> tensor<2x2xf32> {
  %0 = npu.transpose %x [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

// expected-error @+1 {{it has no range}}
func.func @no_range(%x: tensor<2xf32> {npu.range = #npu.range<[0.0], [1.0]>}) -> tensor<2xf32> {
  %0 = npu.pointwise %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
