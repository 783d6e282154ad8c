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

// The sum of 8 terms lies between 1 and 8.
// CHECK-LABEL: func @softmax
// CHECK-NEXT: %[[X:.+]] = npu.pointwise %arg0 {npu.bits = 16 : i64}
// CHECK-NEXT: %[[MAX:.+]] = npu.reduce max %[[X]] : tensor<8x3xf32> -> tensor<1x3xf32>
// CHECK-NEXT: %[[EXP:.+]] = npu.pointwise %[[X]] apply <"exp(min(x, 0))"> plus %[[MAX]] {{.*}}addend_scale = -1.0{{.*}}npu.bits = 16
// CHECK-NEXT: %[[SUMS:.+]] = npu.reduce add %[[EXP]]
// CHECK-NEXT: %[[SUM:.+]] = npu.pointwise %[[SUMS]] {npu.bits = 32 : i64, npu.range = #npu.range<[1.000000e+00], [8.000000e+00]>}
// CHECK-NEXT: %[[INVERSE:.+]] = npu.pointwise %[[SUM]] apply <"div(1, min(max(x, 1), 8))"> {npu.bits = 32
// CHECK-NEXT: %[[WEIGHTS:.+]] = npu.binary mul %[[EXP]], %[[INVERSE]]
// CHECK-NEXT: npu.pointwise %[[WEIGHTS]] {npu.bits = 16 : i64, npu.range = #npu.range<[0.000000e+00], [1.000000e+00]>}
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

// CHECK-LABEL: func @rows_are_summed_first
// CHECK-NEXT: npu.reduce add %arg0 : {{.*}} -> tensor<1x70x1x8xf32>
func.func @rows_are_summed_first(%x: tensor<1x70x80x8xf32>) -> tensor<1x1x1x8xf32> {
  %0 = npu.reduce add %x : tensor<1x70x80x8xf32> -> tensor<1x1x1x8xf32>
  return %0 : tensor<1x1x1x8xf32>
}

// CHECK-LABEL: func @but_not_short_rows
// CHECK-NEXT: npu.reduce add %arg0 : {{.*}} -> tensor<1x1x2x8xf32>
func.func @but_not_short_rows(%x: tensor<1x3000x2x8xf32>) -> tensor<1x1x1x8xf32> {
  %0 = npu.reduce add %x : tensor<1x3000x2x8xf32> -> tensor<1x1x1x8xf32>
  return %0 : tensor<1x1x1x8xf32>
}

// CHECK-LABEL: func @short_enough
// CHECK-NEXT: npu.reduce add %arg0
// CHECK-NEXT: return
func.func @short_enough(%x: tensor<4096xf32>) -> tensor<1xf32> {
  %0 = npu.reduce add %x : tensor<4096xf32> -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

// Positions in pieces could not be combined.
// CHECK-LABEL: func @long_argmax
// CHECK-NEXT: npu.reduce argmax %arg0
// CHECK-NEXT: return
func.func @long_argmax(%x: tensor<4100xf32>) -> tensor<1xf32> {
  %0 = npu.reduce argmax %x : tensor<4100xf32> -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

!rows = tensor<2x4xf32>
!column = tensor<2x1xf32>

// CHECK-LABEL: func @sum_of_squares
// CHECK-NEXT: %[[X:.+]] = npu.pointwise %arg0 {npu.bits = 16 : i64}
// CHECK-NEXT: %[[SQUARES:.+]] = npu.binary mul %[[X]], %[[X]]
// CHECK-NEXT: %[[WIDE:.+]] = npu.pointwise %[[SQUARES]] {npu.bits = 32 : i64}
// CHECK-NEXT: npu.reduce add %[[WIDE]]
func.func @sum_of_squares(%x: !rows) -> !column {
  %0 = npu.binary mul %x, %x : (!rows, !rows) -> !rows
  %1 = npu.reduce add %0 : !rows -> !column
  return %1 : !column
}

// CHECK-LABEL: func @centring
// CHECK-DAG: %[[MEAN:.+]] = npu.pointwise %{{.+}} {scale = array<f32: 2.500000e-01>}
// CHECK-DAG: %[[X:.+]] = npu.pointwise %arg0 {npu.bits = 16 : i64}
// CHECK: %[[WIDE:.+]] = npu.pointwise %[[MEAN]] {npu.bits = 32 : i64}
// CHECK-NEXT: npu.binary sub %[[X]], %[[WIDE]]
func.func @centring(%x: !rows) -> !rows {
  %0 = npu.reduce add %x : !rows -> !column
  %1 = npu.pointwise %0 {scale = array<f32: 0.25>} : !column
  %2 = npu.binary sub %x, %1 : (!rows, !column) -> !rows
  return %2 : !rows
}

// A sum of other products, the largest square, and the mean of another tensor.
// CHECK-LABEL: func @no_norms
// CHECK-NOT: npu.bits
// CHECK: return
func.func @no_norms(%x: !rows, %y: !rows) -> (!column, !column, !rows) {
  %0 = npu.binary mul %x, %y : (!rows, !rows) -> !rows
  %1 = npu.reduce add %0 : !rows -> !column
  %2 = npu.binary mul %x, %x : (!rows, !rows) -> !rows
  %3 = npu.reduce max %2 : !rows -> !column
  %4 = npu.reduce add %y : !rows -> !column
  %5 = npu.pointwise %4 {scale = array<f32: 0.25>} : !column
  %6 = npu.binary sub %x, %5 : (!rows, !column) -> !rows
  return %1, %3, %6 : !column, !column, !rows
}
