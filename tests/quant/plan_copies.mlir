// RUN: dx-opt %s --npu-plan-copies="cycles=300" | FileCheck %s
// RUN: dx-opt %s --npu-plan-copies="cycles=0" | FileCheck %s --check-prefix=NONE
// With cycles to spare, 16 bits do better.
// RUN: dx-opt %s --npu-plan-copies="cycles=1e9" | FileCheck %s --check-prefix=NONE

!one = tensor<1x100x100x1xf32>
!t = tensor<1x100x100x8xf32>
#seen = {low = dense<0.0> : tensor<8xf32>, high = dense<1.0> : tensor<8xf32>,
         exposure = dense<[0.0, 36.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]> : tensor<8xf32>}

// Only the second channel's noise counts. Two copies leave a quarter of it, and more leave less.
// CHECK: copies = dense<[1.000000e+00, {{[2-8]}}.000000e+00, 1.000000e+00,
// CHECK-SAME: exposure = dense<[0.000000e+00, {{[0-9]\.[0-9]+(e\+00|e-01)?}},
// NONE-NOT: copies =
func.func @main(%x: !one) -> !one {
  %v = npu.constant dense<1.0> : tensor<8x1x1x1xf32>
  %0 = npu.conv %x, %v : (!one, tensor<8x1x1x1xf32>) -> !t
  %1 = npu.pointwise %0 {npu.measures = #seen} : !t
  %w = npu.constant dense<1.0> : tensor<1x1x1x8xf32>
  %2 = npu.conv %1, %w : (!t, tensor<1x1x1x8xf32>) -> !one
  %3 = npu.pointwise %2 : !one
  return %3 : !one
}
