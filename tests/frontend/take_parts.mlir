// RUN: dx-opt %s --npu-take-parts | FileCheck %s

!a = tensor<2x2x3xf32>
!b = tensor<2x2x5xf32>
!both = tensor<2x2x8xf32>

// CHECK-LABEL: func @through_a_reshape_and_an_outer_concat
// CHECK-NEXT: %[[A:.+]] = npu.reshape %arg0 : {{.*}} -> tensor<4x3xf32>
// CHECK-NEXT: %[[LEFT:.+]] = npu.concat %[[A]], %arg2 axis 0
// CHECK-NEXT: %[[B:.+]] = npu.reshape %arg1 : {{.*}} -> tensor<4x5xf32>
// CHECK-NEXT: %[[RIGHT:.+]] = npu.concat %[[B]], %arg3 axis 0
// CHECK-NEXT: return %[[LEFT]], %[[RIGHT]]
func.func @through_a_reshape_and_an_outer_concat(%a: !a, %b: !b, %c: tensor<1x3xf32>, %d: tensor<1x5xf32>)
    -> (tensor<5x3xf32>, tensor<5x5xf32>) {
  %0 = npu.concat %a, %b axis 2 : (!a, !b) -> !both
  %1 = npu.reshape %0 : !both -> tensor<4x8xf32>
  %2 = npu.concat %c, %d axis 1 : (tensor<1x3xf32>, tensor<1x5xf32>) -> tensor<1x8xf32>
  %3 = npu.concat %1, %2 axis 0 : (tensor<4x8xf32>, tensor<1x8xf32>) -> tensor<5x8xf32>
  %4 = npu.slice %3 from [0, 0] step [1, 1] : tensor<5x8xf32> -> tensor<5x3xf32>
  %5 = npu.slice %3 from [0, 3] step [1, 1] : tensor<5x8xf32> -> tensor<5x5xf32>
  return %4, %5 : tensor<5x3xf32>, tensor<5x5xf32>
}

// CHECK-LABEL: func @only_whole_parts
// CHECK-NEXT: npu.concat
// CHECK-NEXT: %[[CUT:.+]] = npu.slice
// CHECK-NEXT: return %arg1, %[[CUT]]
func.func @only_whole_parts(%a: !a, %b: !b) -> (!b, !b) {
  %0 = npu.concat %a, %b axis 2 : (!a, !b) -> !both
  %1 = npu.slice %0 from [0, 0, 3] step [1, 1, 1] : !both -> !b
  %2 = npu.slice %0 from [0, 0, 0] step [1, 1, 1] : !both -> !b
  return %1, %2 : !b, !b
}

// CHECK-LABEL: func @needed_whole_too
// CHECK-NEXT: npu.concat
// CHECK-NEXT: npu.slice
func.func @needed_whole_too(%a: !a, %b: !b) -> (!both, tensor<2x2x11xf32>) {
  %0 = npu.concat %a, %b, %a axis 2 : (!a, !b, !a) -> tensor<2x2x11xf32>
  %1 = npu.slice %0 from [0, 0, 0] step [1, 1, 1] : tensor<2x2x11xf32> -> !both
  return %1, %0 : !both, tensor<2x2x11xf32>
}
