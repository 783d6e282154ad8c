// RUN: dx-opt %s --npu-decompose | FileCheck %s

!image = tensor<1x4x4x1xf32>
!padded = tensor<1x5x9x1xf32>

// CHECK-LABEL: func @zeros_join_a_convolution
// CHECK-NEXT: %[[W:.+]] = npu.constant
// CHECK-NEXT: npu.conv %arg0, %[[W]] {pads = array<i64: 2, 2, 0, 3>}
func.func @zeros_join_a_convolution(%x: !image) -> tensor<1x6x9x1xf32> {
  %w = npu.constant dense<1.0> : tensor<1x1x1x1xf32>
  %0 = npu.pad %x at [0, 1, 2, 0] with 0.0 : !image -> !padded
  %1 = npu.conv %0, %w {pads = array<i64: 1, 0, 0, 0>} : (!padded, tensor<1x1x1x1xf32>) -> tensor<1x6x9x1xf32>
  return %1 : tensor<1x6x9x1xf32>
}

// CHECK-LABEL: func @minus_infinity_joins_a_max_pool
// CHECK-NEXT: npu.pool max %arg0 [2, 4] {pads = array<i64: 1, 2, 0, 3>}
func.func @minus_infinity_joins_a_max_pool(%x: !image) -> tensor<1x4x6x1xf32> {
  %0 = npu.pad %x at [0, 1, 2, 0] with 0xFF800000 : !image -> !padded
  %1 = npu.pool max %0 [2, 4] : !padded -> tensor<1x4x6x1xf32>
  return %1 : tensor<1x4x6x1xf32>
}

// A max pool passes over its own padding, but would see these zeros.
// CHECK-LABEL: func @zeros_stay_before_a_max_pool
// CHECK: %[[TOP:.+]] = npu.constant dense<0.000000e+00> : tensor<1x1x4x1xf32>
// CHECK: %[[ROWS:.+]] = npu.concat %[[TOP]], %arg0 axis 1
// CHECK: %[[LEFT:.+]] = npu.constant dense<0.000000e+00> : tensor<1x5x2x1xf32>
// CHECK: %[[RIGHT:.+]] = npu.constant dense<0.000000e+00> : tensor<1x5x3x1xf32>
// CHECK: %[[ALL:.+]] = npu.concat %[[LEFT]], %[[ROWS]], %[[RIGHT]] axis 2
// CHECK: npu.pool max %[[ALL]] [2, 4] :
func.func @zeros_stay_before_a_max_pool(%x: !image) -> tensor<1x4x6x1xf32> {
  %0 = npu.pad %x at [0, 1, 2, 0] with 0.0 : !image -> !padded
  %1 = npu.pool max %0 [2, 4] : !padded -> tensor<1x4x6x1xf32>
  return %1 : tensor<1x4x6x1xf32>
}

// The sum of 8 terms lies between 1 and 8, which one table covers.
// CHECK-LABEL: func @softmax
// CHECK-NEXT: %[[MAX:.+]] = npu.reduce max %arg0 : tensor<8x3xf32> -> tensor<1x3xf32>
// CHECK-NEXT: %[[EXP:.+]] = npu.pointwise %arg0 apply <"exp(min(x, 0))"> plus %[[MAX]] {{.*}}addend_scale = -1.0{{.*}}npu.bits = 16
// CHECK-NEXT: %[[SUMS:.+]] = npu.reduce add %[[EXP]]
// CHECK-NEXT: %[[SUM:.+]] = npu.pointwise %[[SUMS]] {npu.bits = 32 : i64, npu.range = #npu.range<[0.000000e+00], [8.000000e+00]>}
// CHECK-NEXT: %[[INVERSE:.+]] = npu.pointwise %[[SUM]] apply <"{{.*}}div(1, min(max(x, 1), 8))
// CHECK-NEXT: npu.binary mul %[[EXP]], %[[INVERSE]]
func.func @softmax(%x: tensor<8x3xf32>) -> tensor<8x3xf32> {
  %0 = npu.softmax %x axis 0 : tensor<8x3xf32>
  return %0 : tensor<8x3xf32>
}

// CHECK-LABEL: func @long_sum
// CHECK: npu.slice %arg0 from [0] step [1] : tensor<4100xf32> -> tensor<4096xf32>
// CHECK: npu.slice %arg0 from [4096] step [1] : tensor<4100xf32> -> tensor<4xf32>
// CHECK: %[[PARTS:.+]] = npu.concat {{.*}} {npu.bits = 32 : i64}
// CHECK-NEXT: npu.reduce add %[[PARTS]] : tensor<2xf32> -> tensor<1xf32>
func.func @long_sum(%x: tensor<4100xf32>) -> tensor<1xf32> {
  %0 = npu.reduce add %x : tensor<4100xf32> -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

// CHECK-LABEL: func @short_enough
// CHECK-NEXT: npu.reduce add %arg0
// CHECK-NEXT: return
func.func @short_enough(%x: tensor<4096xf32>) -> tensor<1xf32> {
  %0 = npu.reduce add %x : tensor<4096xf32> -> tensor<1xf32>
  return %0 : tensor<1xf32>
}
