// RUN: dx-opt %s --npu-choose-bits | FileCheck %s

!t = tensor<1x2x2xf32>

// No product reads the input itself, and none comes after the last stage.
// CHECK-LABEL: func @wide_where_no_product_pays
// CHECK-SAME: {npu.bits = 16 : i64}
// CHECK-NEXT: npu.pointwise %arg0 apply <"abs(x)"> :
// CHECK-NEXT: npu.pointwise %0 apply <"tanh(x)"> :
// CHECK-NEXT: npu.matmul %1, %1 :
// CHECK-NEXT: npu.pointwise %2 {npu.bits = 16 : i64}
func.func @wide_where_no_product_pays(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"abs(x)"> : !t
  %1 = npu.pointwise %0 apply <"tanh(x)"> : !t
  %2 = npu.matmul %1, %1 : (!t, !t) -> !t
  %3 = npu.pointwise %2 : !t
  return %3 : !t
}

// CHECK-LABEL: func @bits_are_handed_up
// CHECK-NEXT: npu.pointwise %arg0 apply <"tanh(x)"> {npu.bits = 32 : i64}
// CHECK-NEXT: npu.transpose %0
// CHECK-NEXT: return %1
func.func @bits_are_handed_up(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"tanh(x)"> : !t
  %1 = npu.transpose %0 [0, 2, 1] : !t -> !t
  %2 = npu.pointwise %1 {npu.bits = 32} : !t
  return %2 : !t
}

// CHECK-LABEL: func @encoding_is_handed_up
// CHECK-NEXT: npu.pointwise %arg0 apply <"tanh(x)"> {npu.encoding = !quant.uniform<u8:f32, 5.000000e-01:3>}
// CHECK-NEXT: return %0
func.func @encoding_is_handed_up(%x: !t) -> !t {
  %0 = npu.pointwise %x apply <"tanh(x)"> : !t
  %1 = npu.pointwise %0 {npu.encoding = !quant.uniform<u8:f32, 0.5:3>} : !t
  return %1 : !t
}

// The other reader must not see the rounded values.
// CHECK-LABEL: func @encoding_of_a_shared_value
// CHECK-NEXT: npu.pointwise %arg0 apply <"tanh(x)"> {npu.bits = 16 : i64}
// CHECK-NEXT: npu.pointwise %0 {npu.encoding = !quant.uniform<u8:f32, 5.000000e-01:3>}
// CHECK-NEXT: return %0, %1
func.func @encoding_of_a_shared_value(%x: !t) -> (!t, !t) {
  %0 = npu.pointwise %x apply <"tanh(x)"> : !t
  %1 = npu.pointwise %0 {npu.encoding = !quant.uniform<u8:f32, 0.5:3>} : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: func @steep_factor
// CHECK-NEXT: npu.pointwise %arg1 apply <"div(1, x)"> {npu.bits = 32 : i64}
func.func @steep_factor(%x: !t, %norm: !t {npu.bits = 32}) -> !t {
  %0 = npu.pointwise %norm apply <"div(1, x)"> : !t
  %1 = npu.binary mul %x, %0 : (!t, !t) -> !t
  %2 = npu.pointwise %1 : !t
  return %2 : !t
}

// CHECK-LABEL: func @product_reads_a_copy_of_32_bits
// CHECK-SAME: {npu.bits = 32 : i64}
// CHECK-NEXT: npu.pointwise %arg0 :
// CHECK-NEXT: npu.matmul %0, %arg1 :
// CHECK: return %arg0
func.func @product_reads_a_copy_of_32_bits(%x: !t, %y: !t) -> (!t, !t) {
  %0 = npu.pointwise %x {npu.bits = 32} : !t
  %1 = npu.matmul %x, %y : (!t, !t) -> !t
  %2 = npu.pointwise %1 : !t
  return %0, %2 : !t, !t
}

// Others read the input too, so the product gets a copy.
// CHECK-LABEL: func @copied
// CHECK-SAME: (%arg0: tensor<1x2x2xf32> {npu.bits = 16 : i64}, %arg1: tensor<1x2x2xf32>)
// CHECK-NEXT: npu.pointwise %arg0 :
func.func @copied(%x: !t, %y: !t) -> (!t, !t) {
  %0 = npu.matmul %x, %y : (!t, !t) -> !t
  %1 = npu.pointwise %0 : !t
  return %x, %1 : !t, !t
}

// Only a product reads the input, so that keeps its 8 bits.
// CHECK-LABEL: func @left_alone
// CHECK-SAME: (%arg0: tensor<1x2x2xf32>)
// CHECK-NEXT: npu.transpose %arg0 [0, 2, 1] :
// CHECK-NEXT: npu.matmul %0, %0 :
// CHECK-NEXT: npu.pointwise %1 {npu.bits = 8 : i64}
func.func @left_alone(%x: !t) -> !t {
  %1 = npu.transpose %x [0, 2, 1] : !t -> !t
  %2 = npu.matmul %1, %1 : (!t, !t) -> !t
  %3 = npu.pointwise %2 {npu.bits = 8} : !t
  return %3 : !t
}
