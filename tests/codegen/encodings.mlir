// Activations with a range for each channel, or with 16 bits, go all the way to commands.
// RUN: dx-opt %s --npu-quantize --npu-to-atom=target=tiny --atom-allocate=target=tiny --atom-synchronize | FileCheck %s

!t = tensor<1x2x2x2xf32>
!weights = tensor<2x1x1x2xf32>
#channels = #npu.range<[-3.0, -14.0], [252.0, 496.0]>

// Padding must be each channel's own zero, so the command gets a list of them.
// CHECK-LABEL: func @convolution
// CHECK: atom.constant {{.*}}dense<[3, 7]> : tensor<2xi32>
// CHECK: atom.matrix dense {{.*}} zero_points %
// CHECK: atom.output {{.*}}!quant.uniform<u8:f32:3, {1.000000e+00:3,2.000000e+00:7}>
func.func @convolution(%x: !t {npu.range = #channels}) -> !t {
  %w = npu.constant dense<1.0> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.range = #channels} : !t
  return %1 : !t
}

// CHECK-LABEL: func @pool_with_an_addend
// CHECK: atom.vector pool by add {{.*}} plus %{{.*}} zero_points %{{.*}} addend_scale %{{.*}} table %{{.*}} output_scale %
func.func @pool_with_an_addend(%x: !t {npu.range = #channels}) -> !t {
  %0 = npu.pool add %x [2, 2] {pads = array<i64: 1, 1, 0, 0>} : !t -> !t
  %1 = npu.pointwise %0 apply <"abs(x)"> plus %x : !t {npu.range = #channels} : !t
  return %1 : !t
}

// CHECK-LABEL: func @sixteen_bits
// CHECK: atom.alloc 16 at
// CHECK: atom.view {{.*}} i16 (1,2,2,2)
// CHECK: atom.matrix dense {{.*}}input_zero = -32765
// CHECK: atom.output {{.*}}!quant.uniform<i16:f32, 1.000000e+00:-32768>
func.func @sixteen_bits(%x: !t {npu.bits = 16, npu.range = #npu.range<[-3.0], [65532.0]>}) -> !t {
  %w = npu.constant dense<1.0> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.pointwise %0 {npu.bits = 16, npu.range = #npu.range<[0.0], [65535.0]>} : !t
  return %1 : !t
}

// A product of two activations has one zero point for each, so they are first made uniform.
// CHECK-LABEL: func @product
// CHECK-COUNT-2: atom.vector copy
// CHECK: atom.vector elementwise by mul {{.*}}input_zero = 7 : si32, {{.*}}other_zero = 7 : si32
func.func @product(%x: !t {npu.range = #channels}, %y: !t {npu.range = #channels}) -> !t {
  %0 = npu.binary mul %x, %y : (!t, !t) -> !t
  %1 = npu.pointwise %0 {npu.range = #channels} : !t
  return %1 : !t
}
