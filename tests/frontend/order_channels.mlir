// RUN: dx-opt %s --npu-order-channels | FileCheck %s

!one = tensor<1x3x3x1xf32>
!two = tensor<1x3x3x2xf32>
!four = tensor<1x3x3x4xf32>
!split = tensor<1x3x3x2x2xf32>

// The shuffle gives channels 0, 2, 1, 3, so each half becomes a slice of what is now written so.
// CHECK-LABEL: func @the_writer_sorts_by_reader
// CHECK: npu.constant dense<{{\[+}}1.0{{[^ ]*}} {{\[+}}3.0{{[^ ]*}} {{\[+}}2.0{{[^ ]*}} {{\[+}}4.0
// CHECK: %[[S:.+]] = npu.pointwise {{.*}} {bias = array<f32: 5.000000e+00, 7.000000e+00, 6.000000e+00, 8.000000e+00>}
// CHECK-DAG: %[[A:.+]] = npu.slice %[[S]] from [0, 0, 0, 0] step [1, 1, 1, 1]
// CHECK-DAG: %[[B:.+]] = npu.slice %[[S]] from [0, 0, 0, 2] step [1, 1, 1, 1]
// CHECK-NEXT: return %[[A]], %[[B]]
func.func @the_writer_sorts_by_reader(%x: !one) -> (!two, !two) {
  %w = npu.constant dense<[[[[1.0]]], [[[2.0]]], [[[3.0]]], [[[4.0]]]]> : tensor<4x1x1x1xf32>
  %0 = npu.conv %x, %w : (!one, tensor<4x1x1x1xf32>) -> !four
  %1 = npu.pointwise %0 {bias = array<f32: 5.0, 6.0, 7.0, 8.0>} : !four
  %2 = npu.reshape %1 : !four -> !split
  %3 = npu.transpose %2 [0, 1, 2, 4, 3] : !split -> !split
  %4 = npu.reshape %3 : !split -> !four
  %5 = npu.slice %4 from [0, 0, 0, 0] step [1, 1, 1, 1] : !four -> !two
  %6 = npu.slice %4 from [0, 0, 0, 2] step [1, 1, 1, 1] : !four -> !two
  return %5, %6 : !two, !two
}

// CHECK-LABEL: func @the_reader_takes_any_order
// CHECK-NEXT: %[[C:.+]] = npu.concat %arg0, %arg1 axis 3
// CHECK-NEXT: %[[S:.+]] = npu.pointwise %[[C]] {scale = array<f32: 5.000000e+00, 7.000000e+00, 6.000000e+00, 8.000000e+00>}
// CHECK-NEXT: %[[W:.+]] = npu.constant dense<{{\[+}}1.000000e+00, 3.000000e+00, 2.000000e+00, 4.000000e+00
// CHECK-NEXT: npu.conv %[[S]], %[[W]]
func.func @the_reader_takes_any_order(%x: !two, %y: !two) -> !one {
  %0 = npu.concat %x, %y axis 3 : (!two, !two) -> !four
  %1 = npu.reshape %0 : !four -> !split
  %2 = npu.transpose %1 [0, 1, 2, 4, 3] : !split -> !split
  %3 = npu.reshape %2 : !split -> !four
  %4 = npu.pointwise %3 {scale = array<f32: 5.0, 6.0, 7.0, 8.0>} : !four
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : tensor<1x1x1x4xf32>
  %5 = npu.conv %4, %w : (!four, tensor<1x1x1x4xf32>) -> !one
  %6 = npu.pointwise %5 : !one
  return %6 : !one
}

// CHECK-LABEL: func @no_weights_on_either_side
// CHECK: npu.transpose
func.func @no_weights_on_either_side(%x: !four) -> !four {
  %0 = npu.reshape %x : !four -> !split
  %1 = npu.transpose %0 [0, 1, 2, 4, 3] : !split -> !split
  %2 = npu.reshape %1 : !split -> !four
  return %2 : !four
}

// CHECK-LABEL: func @pixels_move_too
// CHECK: npu.transpose
func.func @pixels_move_too(%x: !four) -> !one {
  %0 = npu.reshape %x : !four -> !split
  %1 = npu.transpose %0 [0, 2, 1, 4, 3] : !split -> !split
  %2 = npu.reshape %1 : !split -> !four
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : tensor<1x1x1x4xf32>
  %3 = npu.conv %2, %w : (!four, tensor<1x1x1x4xf32>) -> !one
  %4 = npu.pointwise %3 : !one
  return %4 : !one
}

// CHECK-LABEL: func @shared_weights
// CHECK: npu.transpose
func.func @shared_weights(%x: !four) -> (!one, !one) {
  %0 = npu.reshape %x : !four -> !split
  %1 = npu.transpose %0 [0, 1, 2, 4, 3] : !split -> !split
  %2 = npu.reshape %1 : !split -> !four
  %w = npu.constant dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : tensor<1x1x1x4xf32>
  %3 = npu.conv %2, %w : (!four, tensor<1x1x1x4xf32>) -> !one
  %4 = npu.pointwise %3 : !one
  %5 = npu.conv %x, %w : (!four, tensor<1x1x1x4xf32>) -> !one
  %6 = npu.pointwise %5 : !one
  return %4, %6 : !one, !one
}
