// RUN: dx-opt %s --npu-channels-last | FileCheck %s

// Transposes cancel across the activation. Those at the ends are left to the host.
// CHECK-LABEL: func @two_pools
// CHECK-SAME: (%[[X:.+]]: tensor<1x4x5x3xf32> {npu.channels_last}) -> (tensor<1x2x3x3xf32> {npu.channels_last})
// CHECK-NEXT: %[[A:.+]] = npu.pool max %[[X]]
// CHECK-NEXT: %[[B:.+]] = npu.pointwise %[[A]] apply <"tanh(x)"> : tensor<1x3x4x3xf32>
// CHECK-NEXT: %[[C:.+]] = npu.pool min %[[B]]
// CHECK-NEXT: return %[[C]]
func.func @two_pools(%x: tensor<1x3x4x5xf32>) -> tensor<1x3x2x3xf32> {
  %0 = npu.transpose %x [0, 2, 3, 1] : tensor<1x3x4x5xf32> -> tensor<1x4x5x3xf32>
  %1 = npu.pool max %0 [2, 2] : tensor<1x4x5x3xf32> -> tensor<1x3x4x3xf32>
  %2 = npu.transpose %1 [0, 3, 1, 2] : tensor<1x3x4x3xf32> -> tensor<1x3x3x4xf32>
  %3 = npu.pointwise %2 apply <"tanh(x)"> : tensor<1x3x3x4xf32>
  %4 = npu.transpose %3 [0, 2, 3, 1] : tensor<1x3x3x4xf32> -> tensor<1x3x4x3xf32>
  %5 = npu.pool min %4 [2, 2] : tensor<1x3x4x3xf32> -> tensor<1x2x3x3xf32>
  %6 = npu.transpose %5 [0, 3, 1, 2] : tensor<1x2x3x3xf32> -> tensor<1x3x2x3xf32>
  return %6 : tensor<1x3x2x3xf32>
}

// These orders do not commute, so merging them the wrong way round fails.
// CHECK-LABEL: func @two_become_one
// CHECK-NEXT: %[[T:.+]] = npu.transpose %arg0 [1, 2, 0]
// CHECK-NEXT: return %[[T]]
func.func @two_become_one(%x: tensor<2x3x4xf32>) -> (tensor<3x4x2xf32> {npu.channels_last}) {
  %0 = npu.transpose %x [1, 0, 2] : tensor<2x3x4xf32> -> tensor<3x2x4xf32>
  %1 = npu.transpose %0 [0, 2, 1] : tensor<3x2x4xf32> -> tensor<3x4x2xf32>
  return %1 : tensor<3x4x2xf32>
}

// CHECK-LABEL: func @attributes_and_constants_follow
// CHECK-DAG: %[[C:.+]] = npu.constant dense<{{\[\[}}1.000000e+00, 3.000000e+00], [2.000000e+00, 4.000000e+00]]>
// CHECK-DAG: %[[S:.+]] = npu.slice %arg0 from [0, 1] step [1, 2] : tensor<2x5xf32> -> tensor<2x2xf32>
// CHECK: %[[J:.+]] = npu.concat %[[S]], %[[C]] axis 1
// CHECK-NEXT: %[[M:.+]] = npu.softmax %[[J]] axis 0
// CHECK-NEXT: npu.transpose %[[M]] [1, 0]
func.func @attributes_and_constants_follow(%x: tensor<2x5xf32>) -> tensor<4x2xf32> {
  %c = npu.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %0 = npu.transpose %x [1, 0] : tensor<2x5xf32> -> tensor<5x2xf32>
  %1 = npu.slice %0 from [1, 0] step [2, 1] : tensor<5x2xf32> -> tensor<2x2xf32>
  %2 = npu.concat %1, %c axis 0 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %3 = npu.softmax %2 axis 1 : tensor<4x2xf32>
  return %3 : tensor<4x2xf32>
}

// CHECK-LABEL: func @nothing_moves
// CHECK-NEXT: npu.reshape %arg0 : tensor<1x6xf32> -> tensor<6x1xf32>
func.func @nothing_moves(%x: tensor<1x6xf32>) -> tensor<6x1xf32> {
  %0 = npu.transpose %x [1, 0] : tensor<1x6xf32> -> tensor<6x1xf32>
  return %0 : tensor<6x1xf32>
}

// A bias for each channel needs its axis last, and the other operand would have to be moved.
// CHECK-LABEL: func @left_alone
// CHECK-NEXT: %[[T:.+]] = npu.transpose %arg0 [1, 0]
// CHECK-NEXT: npu.pointwise %[[T]]
// CHECK-NEXT: npu.binary mul %[[T]], %arg1
func.func @left_alone(%x: tensor<2x2xf32>, %y: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  %0 = npu.transpose %x [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %1 = npu.pointwise %0 {bias = array<f32: 1.0, 2.0>} : tensor<2x2xf32>
  %2 = npu.binary mul %0, %y : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1, %2 : tensor<2x2xf32>, tensor<2x2xf32>
}

// The parts end side by side in the last axis, where each can keep its own scale.
// CHECK-LABEL: func @concatenated_output
// CHECK-SAME: -> (tensor<1x7x6xf32> {npu.channels_last})
// CHECK-DAG: %[[BOXES:.+]] = npu.transpose %arg0 [0, 2, 1]
// CHECK-DAG: %[[SCORES:.+]] = npu.transpose %arg1 [0, 2, 1]
// CHECK: %[[ALL:.+]] = npu.concat %[[BOXES]], %[[SCORES]] axis 2
// CHECK-NEXT: return %[[ALL]]
func.func @concatenated_output(%boxes: tensor<1x4x7xf32>, %scores: tensor<1x2x7xf32>) -> tensor<1x6x7xf32> {
  %0 = npu.concat %boxes, %scores axis 1 : (tensor<1x4x7xf32>, tensor<1x2x7xf32>) -> tensor<1x6x7xf32>
  return %0 : tensor<1x6x7xf32>
}

// CHECK-LABEL: func @concatenated_along_the_last_axis
// CHECK-SAME: -> tensor<1x7x6xf32> {
// CHECK-NEXT: %[[ALL:.+]] = npu.concat %arg0, %arg1 axis 2
// CHECK-NEXT: return %[[ALL]]
func.func @concatenated_along_the_last_axis(%boxes: tensor<1x7x4xf32>, %scores: tensor<1x7x2xf32>) -> tensor<1x7x6xf32> {
  %0 = npu.concat %boxes, %scores axis 2 : (tensor<1x7x4xf32>, tensor<1x7x2xf32>) -> tensor<1x7x6xf32>
  return %0 : tensor<1x7x6xf32>
}

// Only the first convolution leaves less to move.
// CHECK-LABEL: func @below_a_shrinking_convolution
// CHECK: %[[A:.+]] = npu.conv %arg0
// CHECK-NEXT: %[[T:.+]] = npu.transpose %[[A]] [0, 2, 1, 3] : tensor<1x5x4x2xf32>
// CHECK-NEXT: npu.conv %[[T]]
func.func @below_a_shrinking_convolution(%x: tensor<1x5x4x8xf32>) -> tensor<1x4x5x2xf32> {
  %v = npu.constant dense<1.0> : tensor<2x1x1x8xf32>
  %w = npu.constant dense<1.0> : tensor<2x1x1x2xf32>
  %0 = npu.transpose %x [0, 2, 1, 3] : tensor<1x5x4x8xf32> -> tensor<1x4x5x8xf32>
  %1 = npu.conv %0, %v : (tensor<1x4x5x8xf32>, tensor<2x1x1x8xf32>) -> tensor<1x4x5x2xf32>
  %2 = npu.conv %1, %w : (tensor<1x4x5x2xf32>, tensor<2x1x1x2xf32>) -> tensor<1x4x5x2xf32>
  return %2 : tensor<1x4x5x2xf32>
}
