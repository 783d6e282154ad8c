// RUN: dx-opt %s | dx-opt | FileCheck %s
// RUN: dx-opt %s --mlir-print-op-generic | dx-opt | FileCheck %s
// RUN: dx-opt %s --emit-bytecode | dx-opt | FileCheck %s

// CHECK-LABEL: func @arithmetic
// CHECK-SAME: npu.range = #npu.range<[-1.000000e+00], [2.000000e+00]>
func.func @arithmetic(%x: tensor<1x5x5x2xf32> {npu.range = #npu.range<[-1.0], [2.0]>}, %m: tensor<1x2x2xf32>) {
  // CHECK: npu.constant dense<1.000000e+00> : tensor<4x2x2x1xf32>
  %w = npu.constant dense<1.0> : tensor<4x2x2x1xf32>
  // CHECK: npu.conv %arg0, %0 {dilations = array<i64: 1, 2>, pads = array<i64: 1, 0, 0, 0>, strides = array<i64: 2, 1>}
  %c = npu.conv %x, %w {dilations = array<i64: 1, 2>, pads = array<i64: 1, 0, 0, 0>, strides = array<i64: 2, 1>}
    : (tensor<1x5x5x2xf32>, tensor<4x2x2x1xf32>) -> tensor<1x3x3x4xf32>
  // CHECK: npu.pool max %1 [3, 2] : tensor<1x3x3x4xf32> -> tensor<1x1x2x4xf32>
  %p = npu.pool max %c [3, 2] : tensor<1x3x3x4xf32> -> tensor<1x1x2x4xf32>
  // CHECK: npu.reduce add %2 : tensor<1x1x2x4xf32> -> tensor<1x1x2x1xf32>
  %r = npu.reduce add %p : tensor<1x1x2x4xf32> -> tensor<1x1x2x1xf32>
  // CHECK: npu.binary sub %2, %3 :
  %b = npu.binary sub %p, %r : (tensor<1x1x2x4xf32>, tensor<1x1x2x1xf32>) -> tensor<1x1x2x4xf32>
  // CHECK: npu.pointwise %4 apply <"mul(x, sigmoid(x))"> plus %3 : tensor<1x1x2x1xf32> {add_after, scale = array<f32: 2.000000e+00>}
  %s = npu.pointwise %b apply <"mul(x, sigmoid(x))"> plus %r : tensor<1x1x2x1xf32> {add_after, scale = array<f32: 2.0>} : tensor<1x1x2x4xf32>
  // CHECK: npu.softmax %5 axis 3 :
  %t = npu.softmax %s axis 3 : tensor<1x1x2x4xf32>
  // CHECK: npu.matmul %arg1, %arg1 :
  %u = npu.matmul %m, %m : (tensor<1x2x2xf32>, tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  return
}

// CHECK-LABEL: func @movement
func.func @movement(%x: tensor<6xf32>) {
  // CHECK: npu.reshape %arg0 : tensor<6xf32> -> tensor<1x6xf32>
  %0 = npu.reshape %x : tensor<6xf32> -> tensor<1x6xf32>
  // CHECK: npu.broadcast %0 : tensor<1x6xf32> -> tensor<2x6xf32>
  %1 = npu.broadcast %0 : tensor<1x6xf32> -> tensor<2x6xf32>
  // CHECK: npu.transpose %1 [1, 0] :
  %2 = npu.transpose %1 [1, 0] : tensor<2x6xf32> -> tensor<6x2xf32>
  // CHECK: npu.slice %2 from [1, 0] step [2, 1] :
  %3 = npu.slice %2 from [1, 0] step [2, 1] : tensor<6x2xf32> -> tensor<3x2xf32>
  // CHECK: npu.concat %2, %3 axis 0 :
  %4 = npu.concat %2, %3 axis 0 : (tensor<6x2xf32>, tensor<3x2xf32>) -> tensor<9x2xf32>
  // CHECK: npu.pad %4 at [0, 1] with 5.000000e-01 :
  %5 = npu.pad %4 at [0, 1] with 0.5 : tensor<9x2xf32> -> tensor<9x4xf32>
  return
}

// CHECK-LABEL: func @picking
func.func @picking(%x: tensor<1x4x2xf32>, %indices: tensor<3xf32>) {
  // CHECK: npu.reduce argmax %arg0 : tensor<1x4x2xf32> -> tensor<1x4x1xf32>
  %0 = npu.reduce argmax %x : tensor<1x4x2xf32> -> tensor<1x4x1xf32>
  // CHECK: npu.binary greater %arg0, %0 :
  %1 = npu.binary greater %x, %0 : (tensor<1x4x2xf32>, tensor<1x4x1xf32>) -> tensor<1x4x2xf32>
  // CHECK: npu.binary equal %0, %1 :
  %2 = npu.binary equal %0, %1 : (tensor<1x4x1xf32>, tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  // CHECK: npu.select %2, %arg0, %0 :
  %3 = npu.select %2, %x, %0 : (tensor<1x4x2xf32>, tensor<1x4x2xf32>, tensor<1x4x1xf32>) -> tensor<1x4x2xf32>
  // CHECK: npu.gather %3 at %arg1 : (tensor<1x4x2xf32>, tensor<3xf32>) -> tensor<1x3x2xf32>
  %4 = npu.gather %3 at %indices : (tensor<1x4x2xf32>, tensor<3xf32>) -> tensor<1x3x2xf32>
  // CHECK: npu.filter %4 from -7 : tensor<1x3x2xf32> -> tensor<1x4x2xf32>
  %5 = npu.filter %4 from -7 : tensor<1x3x2xf32> -> tensor<1x4x2xf32>
  return
}

// CHECK-LABEL: func @resize
func.func @resize(%x: tensor<1x3x1x2xf32>) {
  %w = npu.constant dense<0.5> : tensor<4x2xf32>
  // CHECK: npu.resize %arg0, %0 from [0, 0, 1, 1] : (tensor<1x3x1x2xf32>, tensor<4x2xf32>) -> tensor<1x4x1x2xf32>
  %0 = npu.resize %x, %w from [0, 0, 1, 1] : (tensor<1x3x1x2xf32>, tensor<4x2xf32>) -> tensor<1x4x1x2xf32>
  return
}

// The graph has one input and one output, and nothing else.
// CHECK-LABEL: func @host
func.func @host(%x: tensor<2xf32>) {
  // CHECK: npu.host(%arg0) {annotations = [{npu.bits = 16 : i64}], graph = "\12\00\1A\00"} : (tensor<2xf32>) -> tensor<?xf32, "host">
  %0 = npu.host(%x) {annotations = [{npu.bits = 16}], graph = "\12\00\1A\00"} : (tensor<2xf32>) -> tensor<?xf32, "host">
  return
}

!q = tensor<2x!quant.uniform<u8:f32, 0.5:3>>

// CHECK-LABEL: func @integers
func.func @integers(%sums: tensor<2xi48>) {
  // CHECK: npu.constant dense<[1, 200]> : tensor<2xui8> as tensor<2x!quant.uniform<u8:f32, 5.000000e-01:3>>
  %a = npu.constant dense<[1, 200]> : tensor<2xui8> as !q
  %s = npu.constant dense<[[0, 1, 0]]> : tensor<1x3xi32>
  %t = npu.constant dense<0> : tensor<513xi16>
  // CHECK: npu.rescale %arg0 scale %1 plus %0 addend_scale %1 table %2 output_scale %1 {low = -4 : si32, zero_point = 3 : si32}
  %0 = npu.rescale %sums scale %s plus %a addend_scale %s table %t output_scale %s {low = -4 : si32, zero_point = 3 : si32}
    : (tensor<2xi48>, tensor<1x3xi32>, !q, tensor<1x3xi32>, tensor<513xi16>, tensor<1x3xi32>) -> !q
  return
}
