// RUN: dx-opt %s --npu-plan-copies | FileCheck %s
// RUN: dx-opt %s --npu-plan-copies="cycles=0" | FileCheck %s --check-prefix=NONE

!one = tensor<1x100x100x1xf32>
!two = tensor<1x100x100x2xf32>
#seen = {low = dense<0.0> : tensor<2xf32>, high = dense<1.0> : tensor<2xf32>,
         exposure = dense<[0.0, 64.0]> : tensor<2xf32>}

// Only the second channel's noise counts. Eight copies leave a 64th of it.
// CHECK: copies = dense<[1.000000e+00, 8.000000e+00]>
// CHECK-SAME: exposure = dense<[0.000000e+00, 1.000000e+00]>
// NONE-NOT: copies =
func.func @main(%x: !one) -> !one {
  %v = npu.constant dense<1.0> : tensor<2x1x1x1xf32>
  %0 = npu.conv %x, %v : (!one, tensor<2x1x1x1xf32>) -> !two
  %1 = npu.pointwise %0 {npu.measures = #seen} : !two
  %w = npu.constant dense<1.0> : tensor<1x1x1x2xf32>
  %2 = npu.conv %1, %w : (!two, tensor<1x1x1x2xf32>) -> !one
  %3 = npu.pointwise %2 : !one
  return %3 : !one
}
