// RUN: dx-opt %s --split-input-file --verify-diagnostics

func.func @view_c1() {
  %dram = atom.alloc 16
  // expected-error @+1 {{ends at byte 17 of a buffer of 16 (view_c1)}}
  %0 = atom.view %dram[3] i16 (2, 3):(4, 1)
  return
}

// -----

func.func @port_in_sram() {
  %sram = atom.alloc 16 core 0
  %0 = atom.view %sram[0] u8 (4):(1)
  // expected-error @+1 {{(port_c1)}}
  atom.input %0 {} as tensor<4xi8>
  return
}

// -----

func.func @port_with_gaps() {
  %dram = atom.alloc 16
  %0 = atom.view %dram[0] u8 (4):(2)
  // expected-error @+1 {{(port_c1)}}
  atom.output %0 {} as tensor<4xi8>
  return
}

// -----

func.func @port_of_another_shape() {
  %dram = atom.alloc 16
  %0 = atom.view %dram[0] u8 (4):(1)
  // expected-error @+1 {{(port_c1)}}
  atom.output %0 {} as tensor<2x2xi8>
  return
}

// -----

func.func @layout() {
  %dram = atom.alloc 16
  // expected-error @+1 {{a stride for each size}}
  %0 = atom.view %dram[0] u8 (2, 2):(1)
  return
}

// -----

func.func @dma_engine() {
  %sram = atom.alloc 16 core 0
  %0 = atom.view %sram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  // expected-error @+1 {{runs on load or store}}
  atom.dma vector core 0 %0 to %0
  return
}

// -----

func.func @computing_in_dram() {
  %dram = atom.alloc 16
  %0 = atom.view %dram[0] u8 (1, 1, 1, 8):(0, 0, 0, 1)
  // expected-error @+1 {{is not a valid command}}
  atom.vector copy core 0 %0 to %0
  return
}

// -----

func.func @unknown_view(%v: !atom.view) {
  // expected-error @+1 {{needs operands from atom.view}}
  atom.dma load core 0 %v to %v
  return
}

// -----

func.func @half_a_signal() {
  // expected-error @+1 {{a core and a semaphore for each signal}}
  atom.nop load core 0 signal [1]
  return
}

// -----

func.func @port_without_a_view() {
  // expected-error @+1 {{(port_c1)}}
  atom.output {} as tensor<4xi8>
  return
}

// -----

func.func @gather_from_sram() {
  %sram = atom.alloc 256 core 0
  %table = atom.view %sram[128] u8 (1, 1, 10, 8):(0, 0, 8, 1)
  %indices = atom.view %sram[0] i32 (1, 1, 1, 3):(0, 0, 0, 1)
  %rows = atom.view %sram[64] u8 (1, 1, 3, 8):(0, 0, 8, 1)
  // expected-error @+1 {{a gather reads DRAM}}
  atom.gather core 0 %table at %indices to %rows
  return
}
