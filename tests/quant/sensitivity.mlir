// RUN: %python -c "import numpy; numpy.save(r'%t.npy', [[1, 1, -1]])"
// RUN: dx-opt %s --npu-calibrate="samples=%t.npy moments=true" \
// RUN:   --npu-measure-sensitivity="samples=%t.npy" | FileCheck %s

!t = tensor<1x3xf32>

// The output is [1, 3, 0], of energy 10. Each gain counts squared, and the ReLU stops the third.
// CHECK: func @main({{.*}}sensitivity = dense<[1.000000e-01, {{0.9|0.89999|9.0}}{{.*}}, 0.000000e+00]>
func.func @main(%x: !t) -> !t {
  // Noise would count in the third channel too, but zero is stored exactly.
  // CHECK-NEXT: exposure = dense<[1.000000e-01, 1.000000e-01, 0.000000e+00]>
  // CHECK-SAME: sensitivity = dense<1.000000e-01>
  %0 = npu.pointwise %x apply <"max(x, 0)"> {scale = array<f32: 1.0, 3.0, 1.0>} : !t
  return %0 : !t
}
