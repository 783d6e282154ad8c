// RUN: %python -c "import numpy; numpy.save(r'%t.npy', [[-1, 2], [-11, 12]])"
// RUN: dx-opt %s --npu-calibrate="samples=%t.npy method=minmax" | FileCheck %s
// RUN: dx-opt %s --npu-calibrate="samples=%t.npy method=ema" | FileCheck %s --check-prefix=EMA
// RUN: not dx-opt %s --npu-calibrate="samples=%t.npy method=best" 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unknown calibration method 'best'

!t = tensor<1x2xf32>

// CHECK: func @main({{.*}}#npu.range<[-1.100000e+01], [1.200000e+01]>
// The second sample moves the average a tenth of the way.
// EMA: func @main({{.*}}#npu.range<[-2.000000e+00], [3.000000e+00]>
func.func @main(%x: !t) -> !t {
  // CHECK-NEXT: npu.pointwise {{.*}} {npu.range = #npu.range<[0.000000e+00], [1.200000e+01]>}
  %0 = npu.pointwise %x apply <"max(x, 0)"> : !t
  // A range that is given stays.
  // CHECK-NEXT: npu.pointwise {{.*}} {npu.range = #npu.range<[0.000000e+00], [5.000000e+00]>}
  %1 = npu.pointwise %x apply <"abs(x)"> {npu.range = #npu.range<[0.0], [5.0]>} : !t
  // Accumulators need no range, unless they go through a table.
  // CHECK-NEXT: npu.binary mul %0, %1 :
  %2 = npu.binary mul %0, %1 : (!t, !t) -> !t
  // CHECK-NEXT: npu.pointwise %2 {npu.range = #npu.range<[0.000000e+00], [1.440000e+02]>}
  %3 = npu.pointwise %2 : !t
  // CHECK-NEXT: npu.binary sub %arg0, %3 {npu.range = #npu.range<[-1.320000e+02], [-1.000000e+00]>}
  %4 = npu.binary sub %x, %3 : (!t, !t) -> !t
  // No method clips 16 bits, and they get half as much again, away from zero.
  // CHECK-NEXT: npu.pointwise {{.*}} {npu.bits = 16 : i64, npu.range = #npu.range<[1.000000e+00], [1.980000e+02]>}
  // EMA: npu.bits = 16 : i64, npu.range = #npu.range<[1.000000e+00], [1.980000e+02]>
  %5 = npu.pointwise %4 apply <"abs(x)"> {npu.bits = 16} : !t
  return %5 : !t
}
