// RUN: dx-opt %s --npu-clip-to-readers | FileCheck %s

!t = tensor<1x2xf32>
#range = #npu.range<[-100.0], [100.0]>
#seen = {low = dense<[-100.0, -1.0]> : tensor<2xf32>, high = dense<[100.0, 1.0]> : tensor<2xf32>}

// The union of what the two readers see.
// CHECK-LABEL: func @clamped
// CHECK-SAME: high = dense<[{{6.0|5.99}}{{.*}}, 1.000000e+00]>
// CHECK-SAME: #npu.range<[-{{3.0|2.99}}{{.*}}], [{{6.0|5.99}}{{.*}}]>
func.func @clamped(%x: !t {npu.range = #range, npu.measures = #seen}) -> (!t, !t) {
  %0 = npu.pointwise %x apply <"min(max(x, 0), 6)"> {npu.range = #npu.range<[0.0], [6.0]>} : !t
  %1 = npu.pointwise %x apply <"min(max(x, -3), 3)"> {npu.range = #npu.range<[-3.0], [3.0]>} : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: func @also_an_output
// CHECK-SAME: #npu.range<[-1.000000e+02], [1.000000e+02]>
func.func @also_an_output(%x: !t {npu.range = #range, npu.measures = #seen}) -> (!t, !t) {
  %0 = npu.pointwise %x apply <"min(max(x, 0), 6)"> {npu.range = #npu.range<[0.0], [6.0]>} : !t
  return %0, %x : !t, !t
}
