// RUN: dx-opt %s --npu-split-tables | FileCheck %s

!t = tensor<4xf32>
#sums = #npu.range<[1.0], [1024.0]>
#unit = #npu.range<[0.0], [1.0]>

// The tables reach from about four times the largest argument down to where the result saturates,
// with a cut at each sixteenth. Each takes away what the one before gives at their cut: 1 / 254 and
// 1 / 15.9. Only the last rounds to the result's 16 bits.
// CHECK-LABEL: func @reciprocal
// CHECK-NEXT: %[[FAR:.+]] = npu.pointwise %arg0 apply <"{{.*}}div(1, min(max(x, [[UPPER:254\.[0-9]+]]), 40{{[0-9][0-9]\.[0-9]+}})){{.*}}"> {npu.bits = 32
// CHECK-NEXT: %[[MID:.+]] = npu.pointwise %arg0 apply <"sub({{.*}}div(1, min(max(x, [[LOWER:15\.8[0-9]+]]), [[UPPER]])){{.*}}, 0.00393{{[0-9]+}})"> plus %[[FAR]] {{.*}} {add_after, npu.bits = 32
// CHECK-NEXT: %[[NEAR:.+]] = npu.pointwise %arg0 apply <"sub({{.*}}div(1, min(max(x, 0.94{{[0-9]+}}), [[LOWER]])){{.*}}, 0.0629{{[0-9]+}})"> plus %[[MID]] {{.*}} {add_after, npu.bits = 16 : i64, npu.range = #npu.range<[0.000000e+00], [1.000000e+00]>}
// CHECK-NEXT: return %[[NEAR]]
func.func @reciprocal(%x: !t {npu.bits = 32, npu.range = #sums}) -> !t {
  %0 = npu.pointwise %x apply <"div(1, x)"> {npu.bits = 16, npu.range = #unit} : !t
  return %0 : !t
}

// CHECK-LABEL: func @gentle_function
// CHECK-NEXT: npu.pointwise %arg0 apply <"tanh(x)">
// CHECK-NEXT: return
func.func @gentle_function(%x: !t {npu.bits = 32, npu.range = #unit}) -> !t {
  %0 = npu.pointwise %x apply <"tanh(x)"> {npu.bits = 16, npu.range = #unit} : !t
  return %0 : !t
}

// CHECK-LABEL: func @argument_of_16_bits
// CHECK-NEXT: npu.pointwise %arg0 apply <"div(1, x)">
// CHECK-NEXT: return
func.func @argument_of_16_bits(%x: !t {npu.bits = 16, npu.range = #sums}) -> !t {
  %0 = npu.pointwise %x apply <"div(1, x)"> {npu.bits = 16, npu.range = #unit} : !t
  return %0 : !t
}
