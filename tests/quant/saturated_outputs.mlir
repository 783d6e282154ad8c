// RUN: %python -c "import numpy; numpy.save(r'%t.npy', [[-1, 254]])"
// RUN: dx-opt %s --npu-calibrate="samples=%t.npy method=minmax moments=true" \
// RUN:   --npu-measure-sensitivity="samples=%t.npy" | FileCheck %s

!t = tensor<1x2xf32>

// The output hardly moves, so the sensitivities would be 5e-13. They are raised until two values
// with steps of 1 leave a noise of 1e-4.
// CHECK: func @main({{.*}}sensitivity = dense<{{(6.0000|5.9999)[0-9]*[eE]-0?4}}>
func.func @main(%x: !t) -> !t {
  %0 = npu.pointwise %x {bias = array<f32: 1.0e6>, npu.bits = 16} : !t
  return %0 : !t
}
