// RUN: %python -c "import numpy; numpy.save(r'%t.npy', [[0, 1], [0.5, 0.25]])"
// RUN: dx-opt %s --npu-calibrate="samples=%t.npy method=minmax" --npu-separate-parts | FileCheck %s

!t = tensor<1x2xf32>
!wide = tensor<1x4xf32>

// CHECK-LABEL: func @boxes_and_scores
// CHECK: npu.concat {{.*}}#npu.range<[0.000000e+00, 0.000000e+00, 0.000000e+00, 0.000000e+00], [6.400000e+02, 6.400000e+02, 1.000000e+00, 1.000000e+00]>
func.func @boxes_and_scores(%x: !t) -> tensor<1x1x4xf32> {
  %0 = npu.pointwise %x {scale = array<f32: 640.0>} : !t
  %1 = npu.concat %0, %x axis 1 : (!t, !t) -> !wide
  %2 = npu.reshape %1 : !wide -> tensor<1x1x4xf32>
  return %2 : tensor<1x1x4xf32>
}

// Each channel holds both parts, and so needs more bits.
// CHECK-LABEL: func @along_another_axis
// CHECK: npu.concat {{.*}}npu.bits = 32 {{.*}}#npu.range<[0.000000e+00], [6.400000e+02]>
func.func @along_another_axis(%x: !t) -> tensor<2x2xf32> {
  %0 = npu.pointwise %x {scale = array<f32: 640.0>} : !t
  %1 = npu.concat %0, %x axis 0 : (!t, !t) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// CHECK-LABEL: func @read_by_the_npu_too
// CHECK: npu.concat {{.*}}#npu.range<[0.000000e+00], [6.400000e+02]>
func.func @read_by_the_npu_too(%x: !t) -> (!wide, !wide) {
  %0 = npu.pointwise %x {scale = array<f32: 640.0>} : !t
  %1 = npu.concat %0, %x axis 1 : (!t, !t) -> !wide
  %2 = npu.pointwise %1 apply <"abs(x)"> : !wide
  return %1, %2 : !wide, !wide
}
