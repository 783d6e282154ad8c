// RUN: dx-opt %s --npu-to-atom=target=tiny | FileCheck %s
// RUN: dx-opt %s --npu-to-atom=target=m1 | FileCheck %s --check-prefix=M1
// RUN: dx-opt %s --npu-to-atom=throughput=true | FileCheck %s --check-prefix=FRAMES

!q = !quant.uniform<u8:f32, 1.0:9>
!w = !quant.uniform<i8:f32, 1.0>

// The convolution and its stage are one command, and its sums never reach memory.
// CHECK-LABEL: func @one_tile()
// CHECK: atom.input
// CHECK-COUNT-2: atom.dma load
// CHECK-NOT: atom.dma
// CHECK: atom.matrix dense core 0 {{.*}} {atom.macs = 48 : i64, input_zero = 9 : si32, kernel = array<i64: 2, 1>, low = 0 : si32, output_zero = 9 : si32, pad = array<i64: 1, 0>}
// CHECK-NOT: atom.vector
// CHECK: atom.dma store
// CHECK-NOT: atom.dma
// CHECK: atom.output
func.func @one_tile(%x: tensor<1x2x2x2x!q>) -> tensor<1x2x2x3x!q> {
  %w = npu.constant dense<1> : tensor<3x2x1x2xi8> as tensor<3x2x1x2x!w>
  %0 = npu.conv %x, %w {pads = array<i64: 1, 0, 0, 0>} : (tensor<1x2x2x2x!q>, tensor<3x2x1x2x!w>) -> tensor<1x2x2x3xi32>
  %1 = npu.rescale %0 {low = 0 : si32, zero_point = 9 : si32} : (tensor<1x2x2x3xi32>) -> tensor<1x2x2x3x!q>
  return %1 : tensor<1x2x2x3x!q>
}

// CHECK-LABEL: func @views_cost_nothing()
// CHECK-NEXT: %[[X:.+]] = atom.alloc 12
// CHECK-NEXT: atom.view
// CHECK-NEXT: atom.input
// CHECK-NEXT: %[[Y:.+]] = atom.view %[[X]][4] u8 (2,4):(4,1)
// CHECK-NEXT: atom.output %[[Y]]
func.func @views_cost_nothing(%x: tensor<12x!q>) -> tensor<2x4x!q> {
  %0 = npu.reshape %x : tensor<12x!q> -> tensor<3x4x!q>
  %1 = npu.slice %0 from [1, 0] step [1, 1] : tensor<3x4x!q> -> tensor<2x4x!q>
  return %1 : tensor<2x4x!q>
}

// CHECK-LABEL: func @parts_are_written_in_place()
// CHECK: atom.vector copy
// CHECK-NOT: atom.vector
// CHECK: %[[WHOLE:.+]] = atom.alloc 8{{$}}
// CHECK-NEXT: atom.view %[[WHOLE]][0]
// CHECK-NEXT: atom.dma store
// CHECK: atom.vector copy
// CHECK: atom.view %[[WHOLE]][4]
// CHECK-NEXT: atom.dma store
// CHECK-NEXT: atom.view %[[WHOLE]][0] u8 (8):(1)
// CHECK-NEXT: atom.output
func.func @parts_are_written_in_place(%x: tensor<4x!q>) -> tensor<8x!q> {
  %0 = npu.rescale %x {low = 20 : si32} : (tensor<4x!q>) -> tensor<4x!q>
  %1 = npu.rescale %x {high = 20 : si32} : (tensor<4x!q>) -> tensor<4x!q>
  %2 = npu.concat %0, %1 axis 0 : (tensor<4x!q>, tensor<4x!q>) -> tensor<8x!q>
  return %2 : tensor<8x!q>
}

// CHECK-LABEL: func @transpose()
// CHECK: atom.vector transpose
func.func @transpose(%x: tensor<16x32x!q>) -> tensor<32x16x!q> {
  %0 = npu.transpose %x [1, 0] : tensor<16x32x!q> -> tensor<32x16x!q>
  return %0 : tensor<32x16x!q>
}

// Element by element is faster than a block that is mostly empty.
// CHECK-LABEL: func @small_transpose()
// CHECK: atom.vector copy
func.func @small_transpose(%x: tensor<4x8x!q>) -> tensor<8x4x!q> {
  %0 = npu.transpose %x [1, 0] : tensor<4x8x!q> -> tensor<8x4x!q>
  return %0 : tensor<8x4x!q>
}

// One row does not fit tiny's SRAM. Only the last piece goes through the stage and is stored.
// CHECK-LABEL: func @partial_sums()
// CHECK-NOT: partial %
// CHECK: atom.matrix dense {{[^p]*}} {atom.macs = 33000 : i64, input_zero = 9 : si32, other_zero = 9 : si32, raw}
// CHECK-NOT: atom.dma store
// CHECK: atom.matrix dense {{.*}} partial %{{.*}} output_zero = 5 : si32}
// CHECK-NOT: atom.matrix
// CHECK: atom.dma store
func.func @partial_sums(%x: tensor<1x1x33000x!q>, %y: tensor<1x33000x1x!q>) -> tensor<1x1x1x!q> {
  %0 = npu.matmul %x, %y : (tensor<1x1x33000x!q>, tensor<1x33000x1x!q>) -> tensor<1x1x1xi32>
  %1 = npu.rescale %0 {zero_point = 5 : si32} : (tensor<1x1x1xi32>) -> tensor<1x1x1x!q>
  return %1 : tensor<1x1x1x!q>
}

// M1-LABEL: func @all_cores()
// M1: atom.vector pool by max core 0
// M1: atom.vector pool by max core 1
// M1: atom.vector pool by max core 2
func.func @all_cores(%x: tensor<1x64x64x64x!q>) -> tensor<1x60x60x64x!q> {
  %0 = npu.pool max %x [5, 5] : tensor<1x64x64x64x!q> -> tensor<1x60x60x64x!q>
  return %0 : tensor<1x60x60x64x!q>
}

// One load gives the weights to all the frames, and each core has a frame of its own.
// FRAMES-LABEL: func @frames() attributes {atom.frames = 3 : i64}
// FRAMES-NEXT: %[[X:.+]] = atom.alloc 192{{$}}
// FRAMES: atom.dma load core 0 %{{[0-9]+}} to %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}{{$}}
// FRAMES: atom.view %[[X]][128]
// FRAMES: atom.dma load core 2
// FRAMES-COUNT-3: atom.matrix dense
func.func @frames(%x: tensor<1x1x1x4x!q>) -> tensor<1x1x1x2x!q> {
  %w = npu.constant dense<1> : tensor<2x1x1x4xi8> as tensor<2x1x1x4x!w>
  %0 = npu.conv %x, %w : (tensor<1x1x1x4x!q>, tensor<2x1x1x4x!w>) -> tensor<1x1x1x2xi32>
  %1 = npu.rescale %0 : (tensor<1x1x1x2xi32>) -> tensor<1x1x1x2x!q>
  return %1 : tensor<1x1x1x2x!q>
}
