// RUN: dx-opt %s --npu-fold-space-to-depth | FileCheck %s

!image = tensor<1x4x6x1xf32>
!corner = tensor<1x2x3x1xf32>
!blocks = tensor<1x2x3x4xf32>
!weights = tensor<1x1x1x4xf32>

// The corners come column by column, so the second weight goes below the first.
// CHECK-LABEL: func @strided_slices
// CHECK-NEXT: %[[W:.+]] = npu.constant dense<{{\[+}}1.0{{[^ ]*}} [3.0{{[^ ]*}} {{\[+}}2.0{{[^ ]*}} [4.0{{.*}} : tensor<1x2x2x1xf32>
// CHECK-NEXT: npu.conv %arg0, %[[W]] {{.*}}pads = array<i64: 2, 0, 0, 0>, strides = array<i64: 2, 2>
func.func @strided_slices(%x: !image) -> tensor<1x3x3x1xf32> {
  %0 = npu.slice %x from [0, 0, 0, 0] step [1, 2, 2, 1] : !image -> !corner
  %1 = npu.slice %x from [0, 1, 0, 0] step [1, 2, 2, 1] : !image -> !corner
  %2 = npu.slice %x from [0, 0, 1, 0] step [1, 2, 2, 1] : !image -> !corner
  %3 = npu.slice %x from [0, 1, 1, 0] step [1, 2, 2, 1] : !image -> !corner
  %4 = npu.concat %0, %1, %2, %3 axis 3 : (!corner, !corner, !corner, !corner) -> !blocks
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : !weights
  %5 = npu.conv %4, %w {pads = array<i64: 1, 0, 0, 0>} : (!blocks, !weights) -> tensor<1x3x3x1xf32>
  return %5 : tensor<1x3x3x1xf32>
}

// CHECK-LABEL: func @reshape_and_transpose
// CHECK-NEXT: %[[W:.+]] = npu.constant dense<{{\[+}}1.0{{[^ ]*}} [2.0{{[^ ]*}} {{\[+}}3.0{{[^ ]*}} [4.0
// CHECK-NEXT: npu.conv %arg0, %[[W]]
func.func @reshape_and_transpose(%x: !image) -> !corner {
  %0 = npu.reshape %x : !image -> tensor<2x2x3x2xf32>
  %1 = npu.transpose %0 [0, 2, 1, 3] : tensor<2x2x3x2xf32> -> tensor<2x3x2x2xf32>
  %2 = npu.reshape %1 : tensor<2x3x2x2xf32> -> !blocks
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : !weights
  %3 = npu.conv %2, %w : (!blocks, !weights) -> !corner
  return %3 : !corner
}

// The shapes are those of blocks, and the elements are not.
// CHECK-LABEL: func @only_a_reshape
// CHECK-NEXT: npu.reshape
func.func @only_a_reshape(%x: !image) -> !corner {
  %0 = npu.reshape %x : !image -> !blocks
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : !weights
  %1 = npu.conv %0, %w : (!blocks, !weights) -> !corner
  return %1 : !corner
}

// CHECK-LABEL: func @flattened_for_a_dense_layer
// CHECK-NEXT: npu.reshape
func.func @flattened_for_a_dense_layer(%x: tensor<1x2x2x1xf32>) -> tensor<1x1x1x1xf32> {
  %0 = npu.reshape %x : tensor<1x2x2x1xf32> -> tensor<1x1x1x4xf32>
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : !weights
  %1 = npu.conv %0, %w : (tensor<1x1x1x4xf32>, !weights) -> tensor<1x1x1x1xf32>
  return %1 : tensor<1x1x1x1xf32>
}
