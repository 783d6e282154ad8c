// RUN: dx-opt %s --npu-scale-channels | FileCheck %s
// RUN: dx-opt %s --npu-centre-ranges | FileCheck %s --check-prefix=CENTRED

!t = tensor<1x1x1x2xf32>
!one = tensor<1x1x1x1xf32>
#range = #npu.range<[0.0], [127.0]>
#seen = {low = dense<0.0> : tensor<2xf32>, high = dense<[127.0, 1.0]> : tensor<2xf32>}

// CENTRED: func @weak_channel_with_strong_weights({{.*}}#npu.range<[-1.280000e+02], [1.270000e+02]>
// CHECK-LABEL: func @weak_channel_with_strong_weights
// CHECK-SAME: #npu.range<[0.000000e+00, 0.000000e+00], [1.270000e+02, 1.000000e+00]>
func.func @weak_channel_with_strong_weights(%x: !t {npu.range = #range, npu.measures = #seen}) -> !one {
  %w = npu.constant dense<[[[[1.0, 127.0]]]]> : !t
  %0 = npu.conv %x, %w : (!t, !t) -> !one
  return %0 : !one
}

// A sum over the channels needs one scale.
// CHECK-LABEL: func @mixed
// CHECK-SAME: #npu.range<[0.000000e+00], [1.270000e+02]>
func.func @mixed(%x: !t {npu.range = #range, npu.measures = #seen}) -> !one {
  %0 = npu.reduce add %x : !t -> !one
  return %0 : !one
}
