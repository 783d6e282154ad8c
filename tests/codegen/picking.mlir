// The ops that compare, pick or resample values, and the host's.
// RUN: dx-opt %s --npu-to-atom=target=tiny | FileCheck %s

!q = !quant.uniform<u8:f32, 1.0:9>
!flag = !quant.uniform<u8:f32, 1.0>
!word = !quant.uniform<i32:f32, 1.0>
!w = !quant.uniform<i16:f32, 0.25>

// CHECK-LABEL: func @comparison()
// CHECK: atom.vector elementwise by greater {{.*}} {input_zero = 9 : si32}
// CHECK-NOT: atom.vector
func.func @comparison(%x: tensor<4x!q>, %y: tensor<4x!flag>) -> tensor<4x!flag> {
  %0 = npu.binary greater %x, %y : (tensor<4x!q>, tensor<4x!flag>) -> tensor<4xi32>
  %1 = npu.rescale %0 : (tensor<4xi32>) -> tensor<4x!flag>
  return %1 : tensor<4x!flag>
}

// CHECK-LABEL: func @argmax()
// CHECK: %[[X:.+]] = atom.view {{.*}} u8 (1,1,2,8)
// CHECK: %[[Y:.+]] = atom.view {{.*}} i32 (1,1,2,1)
// CHECK-NEXT: atom.vector reduce by argmax core 0 %[[X]] to %[[Y]]
func.func @argmax(%x: tensor<2x8x!q>) -> tensor<2x1x!word> {
  %0 = npu.reduce argmax %x : tensor<2x8x!q> -> tensor<2x1xi32>
  %1 = npu.rescale %0 : (tensor<2x1xi32>) -> tensor<2x1x!word>
  return %1 : tensor<2x1x!word>
}

// Each operand broadcasts in its own way, so the strides tell them apart.
// CHECK-LABEL: func @select()
// CHECK: %[[X:.+]] = atom.view {{.*}} (1,1,2,4):(0,0,4,1)
// CHECK: %[[Y:.+]] = atom.view {{.*}} (1,1,2,4):(0,0,0,1)
// CHECK: %[[C:.+]] = atom.view {{.*}} (1,1,2,4):(0,0,1,0)
// CHECK: %[[R:.+]] = atom.view
// CHECK-NEXT: atom.vector select core 0 %[[X]], %[[Y]] to %[[R]] plus %[[C]]
func.func @select(%c: tensor<2x1x!flag>, %x: tensor<2x4x!q>, %y: tensor<1x4x!q>) -> tensor<2x4x!q> {
  %0 = npu.select %c, %x, %y : (tensor<2x1x!flag>, tensor<2x4x!q>, tensor<1x4x!q>) -> tensor<2x4x!q>
  return %0 : tensor<2x4x!q>
}

// Each row's position goes in front of its weights.
// CHECK-LABEL: func @resize()
// CHECK: atom.constant dense<{{\[}}[0, 4, 0], [0, 1, 3], [1, 3, 1], [1, 0, 4]]> : tensor<4x3xi32>
// CHECK: %[[ROWS:.+]] = atom.view {{.*}} i32 (1,1,4,3)
// CHECK: %[[Y:.+]] = atom.view {{.*}} u8 (1,4,1,2)
// CHECK-NEXT: atom.vector resize core 0 %{{.+}}, %[[ROWS]] to %[[Y]] {output_zero = 5 : si32}
func.func @resize(%x: tensor<1x3x1x2x!q>) -> tensor<1x4x1x2x!q> {
  %w = npu.constant dense<[[4, 0], [1, 3], [3, 1], [0, 4]]> : tensor<4x2xi16> as tensor<4x2x!w>
  %0 = npu.resize %x, %w from [0, 0, 1, 1] : (tensor<1x3x1x2x!q>, tensor<4x2x!w>) -> tensor<1x4x1x2xi32>
  %1 = npu.rescale %0 {zero_point = 5 : si32} : (tensor<1x4x1x2xi32>) -> tensor<1x4x1x2x!q>
  return %1 : tensor<1x4x1x2x!q>
}

// The table is far larger than SRAM, and stays in DRAM.
// CHECK-LABEL: func @gather()
// CHECK-NEXT: %[[DRAM:.+]] = atom.alloc 800000{{$}}
// CHECK: %[[TABLE:.+]] = atom.view %[[DRAM]][0] u8 (1,1,100000,8)
// CHECK: %[[INDICES:.+]] = atom.view {{.*}} i32 (1,1,1,3)
// CHECK: %[[ROWS:.+]] = atom.view {{.*}} u8 (1,1,3,8)
// CHECK-NEXT: atom.gather core 0 %[[TABLE]] at %[[INDICES]] to %[[ROWS]]
// CHECK-NOT: atom.gather
func.func @gather(%table: tensor<1x100000x8x!q>, %indices: tensor<3x!word>) -> tensor<1x3x8x!q> {
  %0 = npu.gather %table at %indices : (tensor<1x100000x8x!q>, tensor<3x!word>) -> tensor<1x3x8x!q>
  return %0 : tensor<1x3x8x!q>
}

// CHECK-LABEL: func @filter()
// CHECK: %[[X:.+]] = atom.view {{.*}} i32 (1,1,5,2)
// CHECK: %[[Y:.+]] = atom.view {{.*}} i32 (1,1,6,2)
// CHECK-NEXT: atom.vector filter core 0 %[[X]] to %[[Y]] {low = -7 : si32}
func.func @filter(%x: tensor<1x5x2x!word>) -> tensor<1x6x2x!word> {
  %0 = npu.filter %x from -7 : tensor<1x5x2x!word> -> tensor<1x6x2x!word>
  return %0 : tensor<1x6x2x!word>
}

// The host reads and writes DRAM. What it keeps to itself has no view.
// CHECK-LABEL: func @host()
// CHECK: atom.vector copy {{.*}} {low = 20 : si32}
// CHECK: %[[GIVEN:.+]] = atom.alloc 4{{$}}
// CHECK: atom.dma store
// CHECK-NEXT: %[[IN:.+]] = atom.view %[[GIVEN]][0]
// CHECK-NEXT: %[[TAKEN:.+]] = atom.alloc 4{{$}}
// CHECK-NEXT: %[[OUT:.+]] = atom.view %[[TAKEN]][0]
// CHECK-NEXT: atom.host(%[[IN]], %[[OUT]])
// CHECK: %[[FROM:.+]] = atom.view %[[TAKEN]][0]
// CHECK: atom.dma load core 0 %[[FROM]]
// CHECK: atom.vector copy {{.*}} {high = 30 : si32}
// CHECK: atom.output {} as tensor<?xf32, "host">
func.func @host(%x: tensor<4x!q>) -> (tensor<4x!q>, tensor<?xf32, "host">) {
  %0 = npu.rescale %x {low = 20 : si32} : (tensor<4x!q>) -> tensor<4x!q>
  %1:2 = npu.host(%0) {annotations = [{}, {}], graph = "\12\00\1A\00\1A\00"} : (tensor<4x!q>) -> (tensor<4x!q>, tensor<?xf32, "host">)
  %2 = npu.rescale %1#0 {high = 30 : si32} : (tensor<4x!q>) -> tensor<4x!q>
  return %2, %1#1 : tensor<4x!q>, tensor<?xf32, "host">
}
