// RUN: dx-opt %s --npu-fuse | FileCheck %s

!t = tensor<1x3x3x2xf32>
!list = tensor<1x1x1x2xf32>
!weights = tensor<2x1x1x1xf32>

// relu((conv + [1, 2]) * [2, -3] + x): the weights [5, 7] and the bias take the scale.
// CHECK-LABEL: func @residual_block
// CHECK-NEXT: %[[W:.+]] = npu.constant dense<{{\[+}}1.000000e+01{{[][, ]+}}-2.100000e+01
// CHECK-NEXT: %[[C:.+]] = npu.conv %arg0, %[[W]]
// CHECK-NEXT: %[[S:.+]] = npu.pointwise %[[C]] apply <"max(x, 0)"> plus %arg0 : {{.*}} {bias = array<f32: 2.000000e+00, -6.000000e+00>}
// CHECK-NEXT: return %[[S]]
func.func @residual_block(%x: !t) -> !t {
  %w = npu.constant dense<[[[[5.0]]], [[[7.0]]]]> : !weights
  %bias = npu.constant dense<[[[[1.0, 2.0]]]]> : !list
  %scale = npu.constant dense<[[[[2.0, -3.0]]]]> : !list
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.binary add %0, %bias : (!t, !list) -> !t
  %2 = npu.binary mul %scale, %1 : (!list, !t) -> !t
  %3 = npu.binary add %x, %2 : (!t, !t) -> !t
  %4 = npu.pointwise %3 apply <"max(x, 0)"> : !t
  return %4 : !t
}

// CHECK-LABEL: func @silu
// CHECK-NEXT: %[[S:.+]] = npu.pointwise %arg0 apply <"mul(x, sigmoid(x))">
// CHECK-NEXT: return %[[S]]
func.func @silu(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"sigmoid(x)"> : !t
  %1 = npu.binary mul %x, %0 : (!t, !t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func @subtracted_after_the_function
// CHECK-NEXT: npu.pointwise %arg0 apply <"tanh(x)"> plus %arg1 : {{.*}} {add_after, addend_scale = -1.000000e+00 : f32}
// CHECK-NEXT: return
func.func @subtracted_after_the_function(%x: !t, %y: !t) -> !t {
  %0 = npu.pointwise %x apply <"tanh(x)"> : !t
  %1 = npu.binary sub %0, %y : (!t, !t) -> !t
  return %1 : !t
}

// CHECK-LABEL: func @lines_that_cancel
// CHECK-NEXT: return %arg0
func.func @lines_that_cancel(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"add(mul(x, 4), 2)"> : !t
  %1 = npu.pointwise %0 {scale = array<f32: 0.25>, bias = array<f32: -0.5>} : !t
  return %1 : !t
}

// The sums are an output too, so they keep their negatives and get a stage of their own.
// CHECK-LABEL: func @shared_sums
// CHECK-NEXT: %[[SUMS:.+]] = npu.binary mul
// CHECK-NEXT: %[[T:.+]] = npu.pointwise %[[SUMS]] :
// CHECK-NEXT: %[[R:.+]] = npu.pointwise %[[T]] apply <"max(x, 0)">
// CHECK-NEXT: return %[[T]], %[[R]]
func.func @shared_sums(%x: !t, %y: !t) -> (!t, !t) {
  %0 = npu.binary mul %x, %y : (!t, !t) -> !t
  %1 = npu.pointwise %0 apply <"max(x, 0)"> : !t
  return %0, %1 : !t, !t
}

// One function cannot differ between channels, and a pinned tensor must be stored.
// CHECK-LABEL: func @left_alone
// CHECK-NEXT: %[[A:.+]] = npu.pointwise %arg0 apply <"tanh(x)"> :
// CHECK-NEXT: %[[B:.+]] = npu.pointwise %[[A]] {npu.bits = 16 : i64, scale = array<f32: 2.000000e+00, 3.000000e+00>}
// CHECK-NEXT: npu.pointwise %[[B]] apply <"exp(x)"> :
func.func @left_alone(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"tanh(x)"> : !t
  %1 = npu.pointwise %0 {npu.bits = 16, scale = array<f32: 2.0, 3.0>} : !t
  %2 = npu.pointwise %1 apply <"exp(x)"> : !t
  return %2 : !t
}

// CHECK-LABEL: func @hoisted_above_a_transpose
// CHECK-NEXT: %[[SUMS:.+]] = npu.binary mul
// CHECK-NEXT: %[[S:.+]] = npu.pointwise %[[SUMS]] apply <"tanh(x)"> {npu.bits = 16 : i64}
// CHECK-NEXT: %[[T:.+]] = npu.transpose %[[S]] [0, 3, 1, 2]
// CHECK-NEXT: return %[[T]]
func.func @hoisted_above_a_transpose(%x: !t, %y: !t) -> tensor<1x2x3x3xf32> {
  %0 = npu.binary mul %x, %y : (!t, !t) -> !t
  %1 = npu.transpose %0 [0, 3, 1, 2] : !t -> tensor<1x2x3x3xf32>
  %2 = npu.pointwise %1 apply <"tanh(x)"> {npu.bits = 16} : tensor<1x2x3x3xf32>
  return %2 : tensor<1x2x3x3xf32>
}

// CHECK-LABEL: func @channels_stay_last
// CHECK-NEXT: %[[SUMS:.+]] = npu.binary mul
// CHECK-NEXT: %[[S:.+]] = npu.pointwise %[[SUMS]] {bias = array<f32: 1.000000e+00, 2.000000e+00>}
// CHECK-NEXT: %[[T:.+]] = npu.transpose %[[S]] [0, 2, 1, 3]
// CHECK-NEXT: return %[[T]]
func.func @channels_stay_last(%x: !t, %y: !t) -> !t {
  %0 = npu.binary mul %x, %y : (!t, !t) -> !t
  %1 = npu.transpose %0 [0, 2, 1, 3] : !t -> !t
  %2 = npu.pointwise %1 {bias = array<f32: 1.0, 2.0>} : !t
  return %2 : !t
}

// CHECK-LABEL: func @channels_move
// CHECK: %[[T:.+]] = npu.transpose
// CHECK-NEXT: npu.pointwise %[[T]] {bias = array<f32: 1.000000e+00, 2.000000e+00, 3.000000e+00>}
func.func @channels_move(%x: !t, %y: !t) -> tensor<1x2x3x3xf32> {
  %0 = npu.binary mul %x, %y : (!t, !t) -> !t
  %1 = npu.transpose %0 [0, 3, 1, 2] : !t -> tensor<1x2x3x3xf32>
  %2 = npu.pointwise %1 {bias = array<f32: 1.0, 2.0, 3.0>} : tensor<1x2x3x3xf32>
  return %2 : tensor<1x2x3x3xf32>
}

// CHECK-LABEL: func @nothing_to_join_above_a_transpose
// CHECK-NEXT: %[[T:.+]] = npu.transpose %arg0
// CHECK-NEXT: npu.pointwise %[[T]] apply <"tanh(x)">
func.func @nothing_to_join_above_a_transpose(%x: !t) -> !t {
  %0 = npu.transpose %x [0, 2, 1, 3] : !t -> !t
  %1 = npu.pointwise %0 apply <"tanh(x)"> : !t
  return %1 : !t
}

// A mask is no bias, because calibration must be able to make it shallower.
// CHECK-LABEL: func @mask_stays_a_tensor
// CHECK-NEXT: %[[MASK:.+]] = npu.constant dense<{{\[+}}0.000000e+00, -1.000000e+04
// CHECK-NEXT: npu.pointwise %arg0 plus %[[MASK]]
func.func @mask_stays_a_tensor(%x: !t) -> !t {
  %mask = npu.constant dense<[[[[0.0, -10000.0]]]]> : !list
  %0 = npu.binary add %x, %mask : (!t, !list) -> !t
  return %0 : !t
}

// CHECK-LABEL: func @function_of_a_concat
// CHECK: %[[A:.+]] = npu.pointwise %{{.+}} apply <"tanh(x)"> {bias = array<f32: 1.000000e+00, 2.000000e+00>}
// CHECK: %[[B:.+]] = npu.pointwise %{{.+}} apply <"tanh(x)"> {bias = array<f32: 3.000000e+00, 4.000000e+00>}
// CHECK-NEXT: %[[C:.+]] = npu.concat %[[A]], %[[B]]
// CHECK-NEXT: return %[[C]]
func.func @function_of_a_concat(%x: !t, %y: !t) -> tensor<1x3x3x4xf32> {
  %w = npu.constant dense<2.0> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.conv %y, %w : (!t, !weights) -> !t
  %2 = npu.concat %0, %1 axis 3 : (!t, !t) -> tensor<1x3x3x4xf32>
  %3 = npu.pointwise %2 apply <"tanh(x)"> {bias = array<f32: 1.0, 2.0, 3.0, 4.0>} : tensor<1x3x3x4xf32>
  return %3 : tensor<1x3x3x4xf32>
}

// CHECK-LABEL: func @a_part_without_a_stage
// CHECK: %[[C:.+]] = npu.concat
// CHECK-NEXT: npu.pointwise %[[C]] apply <"tanh(x)">
func.func @a_part_without_a_stage(%x: !t, %y: !t) -> tensor<1x3x3x4xf32> {
  %w = npu.constant dense<2.0> : !weights
  %0 = npu.conv %x, %w : (!t, !weights) -> !t
  %1 = npu.concat %0, %y axis 3 : (!t, !t) -> tensor<1x3x3x4xf32>
  %2 = npu.pointwise %1 apply <"tanh(x)"> : tensor<1x3x3x4xf32>
  return %2 : tensor<1x3x3x4xf32>
}
