// RUN: dx-opt %s --atom-synchronize | FileCheck %s

// CHECK-LABEL: func @one_core
func.func @one_core() {
  %dram = atom.alloc 8 at 0
  %sram = atom.alloc 24 core 0 at 0
  %d = atom.view %dram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %a = atom.view %sram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %b = atom.view %sram[8] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  // CHECK: atom.dma load {{[^w]*}} signal [0, 0]{{$}}
  atom.dma load core 0 %d to %a
  // CHECK-NEXT: atom.vector {{.*}} wait [0] signal [0, 1, 0, 2]{{$}}
  atom.vector copy core 0 %a to %b
  // The store overwrites what the load read, but knows of its end through the copy.
  // CHECK-NEXT: atom.dma store {{.*}} wait [1]{{$}}
  atom.dma store core 0 %b to %d
  // This must not overwrite what the copy still reads.
  // CHECK: atom.dma load {{.*}} wait [2]{{$}}
  %c = atom.view %sram[16] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma load core 0 %c to %a
  return
}

// CHECK-LABEL: func @two_cores
func.func @two_cores() {
  %dram = atom.alloc 8 at 0
  %first = atom.alloc 8 core 0 at 0
  %second = atom.alloc 8 core 1 at 0
  %d = atom.view %dram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %a = atom.view %first[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %b = atom.view %second[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  // CHECK: atom.dma store {{[^w]*}} signal [1, 0]{{$}}
  atom.dma store core 0 %a to %d
  // CHECK-NEXT: atom.dma load core 1 {{.*}} wait [0]{{$}}
  atom.dma load core 1 %d to %b
  return
}

// Reads do not conflict, nor do neighbouring bytes, and an engine keeps its own order.
// CHECK-LABEL: func @left_alone
// CHECK-NOT: {{wait|signal}}
// CHECK: return
func.func @left_alone() {
  %dram = atom.alloc 8 at 0
  %sram = atom.alloc 16 core 0 at 0
  %d = atom.view %dram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %a = atom.view %sram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %b = atom.view %sram[8] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma store core 0 %a to %d
  atom.vector copy core 0 %a to %b
  atom.vector copy core 0 %b to %b
  return
}

// The store has five readers to wait for, and a command has room for four.
// CHECK-LABEL: func @too_many_waits
// CHECK: atom.nop store core 0 wait [0, 1, 2, 3]{{$}}
// CHECK-NEXT: atom.dma store {{.*}} wait [4]{{$}}
func.func @too_many_waits() {
  %dram = atom.alloc 8 at 0
  %d = atom.view %dram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  %sram1 = atom.alloc 8 core 1 at 0
  %v1 = atom.view %sram1[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma load core 1 %d to %v1
  %sram2 = atom.alloc 8 core 2 at 0
  %v2 = atom.view %sram2[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma load core 2 %d to %v2
  %sram3 = atom.alloc 8 core 3 at 0
  %v3 = atom.view %sram3[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma load core 3 %d to %v3
  %sram4 = atom.alloc 8 core 4 at 0
  %v4 = atom.view %sram4[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma load core 4 %d to %v4
  %sram5 = atom.alloc 8 core 5 at 0
  %v5 = atom.view %sram5[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma load core 5 %d to %v5
  %sram = atom.alloc 8 core 0 at 0
  %v = atom.view %sram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  atom.dma store core 0 %v to %d
  return
}
