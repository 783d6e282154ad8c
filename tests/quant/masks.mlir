// RUN: %python -c "import numpy; numpy.save(r'%t.npy', [[-1, 2, 0], [1, 3, 0]])"
// RUN: dx-opt %s --npu-calibrate="samples=%t.npy method=minmax" --npu-fit-masks | FileCheck %s

!t = tensor<1x3xf32>
!one = tensor<1x1xf32>

// The logits that count lie between -1 and 3, and masked ones saturate 16 lower. To take any logit
// there, what goes into them can fall by 2 * (4 + 16), and the mask need be no deeper.
// CHECK-LABEL: func @masked_softmax
// CHECK-SAME: {npu.bits = 16 : i64, npu.range = #npu.range<[-4.100000e+01], [3.000000e+00]>}
// CHECK-NEXT: npu.constant dense<{{\[\[}}0.000000e+00, 0.000000e+00, -4.000000e+01]]>
// CHECK-NEXT: npu.pointwise {{.*}} {npu.bits = 16 : i64, npu.range = #npu.range<[-1.700000e+01], [3.000000e+00]>}
func.func @masked_softmax(%x: !t) -> !t {
  %mask = npu.constant dense<[[0.0, 0.0, 0xFF800000]]> : !t
  %0 = npu.pointwise %x plus %mask : !t : !t
  %1 = npu.reduce max %0 : !t -> !one
  %2 = npu.pointwise %0 apply <"exp(min(x, 0))"> plus %1 : !one {addend_scale = -1.0 : f32} : !t
  return %2 : !t
}

// The logits are an output too, so their depth matters.
// CHECK-LABEL: func @left_alone
// CHECK-SAME: {npu.range = #npu.range<[-1.000000e+00], [3.000000e+00]>}
// CHECK-NEXT: npu.constant dense<{{\[\[}}0.000000e+00, 0.000000e+00, -1.000000e+02]]>
// CHECK-NEXT: npu.pointwise {{.*}} {npu.range = #npu.range<[-1.000000e+02], [3.000000e+00]>}
func.func @left_alone(%x: !t) -> (!t, !t) {
  %mask = npu.constant dense<[[0.0, 0.0, -100.0]]> : !t
  %0 = npu.pointwise %x plus %mask : !t : !t
  %1 = npu.reduce max %0 : !t -> !one
  %2 = npu.pointwise %0 apply <"exp(min(x, 0))"> plus %1 : !one {addend_scale = -1.0 : f32} : !t
  return %0, %2 : !t, !t
}
