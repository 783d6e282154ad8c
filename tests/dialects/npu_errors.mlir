// RUN: dx-opt %s --split-input-file --verify-diagnostics

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @constant_c1() {
  // expected-error @+1 {{(constant_c1)}}
  %0 = npu.constant dense<1> : tensor<2xi16> as !q
  return
}

// -----

func.func @conv_c1(%x: tensor<1x4x4x4xf32>) {
  %w = npu.constant dense<1.0> : tensor<3x1x1x2xf32>
  // expected-error @+1 {{has 3x1x1x2 for 1x4x4x4 (conv_c1)}}
  %0 = npu.conv %x, %w : (tensor<1x4x4x4xf32>, tensor<3x1x1x2xf32>) -> tensor<1x4x4x3xf32>
  return
}

// -----

func.func @weights_at_run_time(%x: tensor<1x4x4x4xf32>) {
  // expected-error @+1 {{(conv_c1)}}
  %0 = npu.conv %x, %x : (tensor<1x4x4x4xf32>, tensor<1x4x4x4xf32>) -> tensor<1x1x1x1xf32>
  return
}

// -----

func.func @conv_c2(%x: tensor<1x4x4x4xf32>) {
  %w = npu.constant dense<1.0> : tensor<2x3x3x4xf32>
  // expected-error @+1 {{gives 1x4x4x2 but should give 1x2x2x2 (conv_c2)}}
  %0 = npu.conv %x, %w : (tensor<1x4x4x4xf32>, tensor<2x3x3x4xf32>) -> tensor<1x4x4x2xf32>
  return
}

// -----

func.func @no_stride(%x: tensor<1x4x4x4xf32>) {
  %w = npu.constant dense<1.0> : tensor<2x1x1x4xf32>
  // expected-error @+1 {{(conv_c2)}}
  %0 = npu.conv %x, %w {strides = array<i64: 0, 1>} : (tensor<1x4x4x4xf32>, tensor<2x1x1x4xf32>) -> tensor<1x4x4x2xf32>
  return
}

// -----

func.func @matmul_c1(%x: tensor<1x2x3xf32>) {
  // expected-error @+1 {{cannot multiply 1x2x3 by 1x2x3 (matmul_c1)}}
  %0 = npu.matmul %x, %x : (tensor<1x2x3xf32>, tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
  return
}

// -----

func.func @pool_c1(%x: tensor<1x4x4x4xf32>) {
  // expected-error @+1 {{(pool_c1)}}
  %0 = npu.pool mul %x [1, 1] : tensor<1x4x4x4xf32> -> tensor<1x4x4x4xf32>
  return
}

// -----

func.func @pool_c2(%x: tensor<1x4x4x4xf32>) {
  // expected-error @+1 {{should give 1x3x2x4 (pool_c2)}}
  %0 = npu.pool max %x [2, 3] : tensor<1x4x4x4xf32> -> tensor<1x4x4x4xf32>
  return
}

// -----

func.func @reduce_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(reduce_c1)}}
  %0 = npu.reduce add %x : tensor<2x3xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @reduce_c2(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(reduce_c2)}}
  %0 = npu.reduce sub %x : tensor<2x3xf32> -> tensor<2x1xf32>
  return
}

// -----

func.func @binary_c1(%x: tensor<2x3xf32>, %y: tensor<3xf32>) {
  // expected-error @+1 {{cannot broadcast 3 to 2x3 (binary_c1)}}
  %0 = npu.binary add %x, %y : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @binary_types(%x: !q) {
  // expected-error @+1 {{(binary_types)}}
  %0 = npu.binary add %x, %x : (!q, !q) -> tensor<2xf32>
  return
}

// -----

func.func @pointwise_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(pointwise_c1)}}
  %0 = npu.pointwise %x {bias = array<f32: 1.0, 2.0>} : tensor<2x3xf32>
  return
}

// -----

func.func @pointwise_c2(%x: tensor<2x3xf32>, %y: tensor<2x2xf32>) {
  // expected-error @+1 {{(pointwise_c2)}}
  %0 = npu.pointwise %x plus %y : tensor<2x2xf32> : tensor<2x3xf32>
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @rescale_c1(%x: tensor<2xi32>) {
  %s = npu.constant dense<1> : tensor<3x3xi32>
  // expected-error @+1 {{(rescale_c1)}}
  %0 = npu.rescale %x scale %s : (tensor<2xi32>, tensor<3x3xi32>) -> !q
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @rescale_c2(%x: tensor<2xi32>) {
  %t = npu.constant dense<1> : tensor<512xi16>
  // expected-error @+1 {{(rescale_c2)}}
  %0 = npu.rescale %x table %t : (tensor<2xi32>, tensor<512xi16>) -> !q
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @rescale_c3(%x: tensor<2xi32>, %y: tensor<3x!quant.uniform<u8:f32, 0.5>>) {
  // expected-error @+1 {{(rescale_c3)}}
  %0 = npu.rescale %x plus %y : (tensor<2xi32>, tensor<3x!quant.uniform<u8:f32, 0.5>>) -> !q
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @rescale_c4(%x: tensor<2xi32>) {
  // expected-error @+1 {{(rescale_c4)}}
  %0 = npu.rescale %x {low = 1 : si32, high = 0 : si32} : (tensor<2xi32>) -> !q
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @long_shift(%x: tensor<2xi32>) {
  // expected-error @+1 {{(rescale_c4)}}
  %0 = npu.rescale %x {left_shift = 16 : si32} : (tensor<2xi32>) -> !q
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @rescale_types(%x: tensor<2xf32>) {
  // expected-error @+1 {{(rescale_types)}}
  %0 = npu.rescale %x : (tensor<2xf32>) -> !q
  return
}

// -----

func.func @softmax_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(softmax_c1)}}
  %0 = npu.softmax %x axis 2 : tensor<2x3xf32>
  return
}

// -----

func.func @reshape_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot make 5 of 2x3 (reshape_c1)}}
  %0 = npu.reshape %x : tensor<2x3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @broadcast_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(broadcast_c1)}}
  %0 = npu.broadcast %x : tensor<2x3xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @transpose_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs each axis once (transpose_c1)}}
  %0 = npu.transpose %x [0, 0] : tensor<2x3xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @transposed_shape(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{should give 3x2 (transpose_c1)}}
  %0 = npu.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @slice_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(slice_c1)}}
  %0 = npu.slice %x from [0, 1] step [1, 2] : tensor<2x3xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @concat_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(concat_c1)}}
  %0 = npu.concat %x, %x axis 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
  return
}

// -----

!q = tensor<2x!quant.uniform<u8:f32, 0.5>>
func.func @concat_c2(%x: !q) {
  // expected-error @+1 {{(concat_c2)}}
  %0 = npu.concat %x, %x axis 0 : (!q, !q) -> tensor<4x!quant.uniform<u8:f32, 0.25>>
  return
}

// -----

func.func @pad_c1(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(pad_c1)}}
  %0 = npu.pad %x at [0, 2] with 0.0 : tensor<2x3xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @formula(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{not a formula of x}}
  %0 = npu.pointwise %x apply <"max(x"> : tensor<2x3xf32>
  return
}

// -----

func.func @range(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the low ones first}}
  %0 = npu.pointwise %x {npu.range = #npu.range<[1.0], [0.0]>} : tensor<2x3xf32>
  return
}

// -----

func.func @argmax_along_two_axes(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{argmax along one axis (reduce_c2)}}
  %0 = npu.reduce argmax %x : tensor<2x3xf32> -> tensor<1x1xf32>
  return
}

// -----

func.func @reduction_by_comparing(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{(reduce_c2)}}
  %0 = npu.reduce greater %x : tensor<2x3xf32> -> tensor<2x1xf32>
  return
}

// -----

func.func @binary_c2(%x: tensor<2xf32>) {
  // expected-error @+1 {{cannot take argmax (binary_c2)}}
  %0 = npu.binary argmax %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @resize_c1(%x: tensor<1x3x1xf32>) {
  %w = npu.constant dense<0.5> : tensor<2x2xf32>
  // expected-error @+1 {{(resize_c1)}}
  %0 = npu.resize %x, %w from [0, 1] : (tensor<1x3x1xf32>, tensor<2x2xf32>) -> tensor<1x2x1xf32>
  return
}

// -----

func.func @resize_weights_at_run_time(%x: tensor<1x3x1x1xf32>, %w: tensor<2x2xf32>) {
  // expected-error @+1 {{(resize_c1)}}
  %0 = npu.resize %x, %w from [0, 1] : (tensor<1x3x1x1xf32>, tensor<2x2xf32>) -> tensor<1x2x1x1xf32>
  return
}

// -----

func.func @resize_c2(%x: tensor<1x3x1x1xf32>) {
  %w = npu.constant dense<0.5> : tensor<2x2xf32>
  // expected-error @+1 {{needs rising positions inside its input (resize_c2)}}
  %0 = npu.resize %x, %w from [0] : (tensor<1x3x1x1xf32>, tensor<2x2xf32>) -> tensor<1x2x1x1xf32>
  return
}

// -----

func.func @falling_positions(%x: tensor<1x3x1x1xf32>) {
  %w = npu.constant dense<0.5> : tensor<2x2xf32>
  // expected-error @+1 {{needs rising positions inside its input (resize_c2)}}
  %0 = npu.resize %x, %w from [1, 0] : (tensor<1x3x1x1xf32>, tensor<2x2xf32>) -> tensor<1x2x1x1xf32>
  return
}

// -----

func.func @tap_before_the_input(%x: tensor<1x3x1x1xf32>) {
  %w = npu.constant dense<0.5> : tensor<2x2xf32>
  // expected-error @+1 {{needs rising positions inside its input (resize_c2)}}
  %0 = npu.resize %x, %w from [-1, 0] : (tensor<1x3x1x1xf32>, tensor<2x2xf32>) -> tensor<1x2x1x1xf32>
  return
}

// -----

func.func @tap_past_the_input(%x: tensor<1x3x1x1xf32>) {
  %w = npu.constant dense<0.5> : tensor<2x2xf32>
  // expected-error @+1 {{needs rising positions inside its input (resize_c2)}}
  %0 = npu.resize %x, %w from [0, 2] : (tensor<1x3x1x1xf32>, tensor<2x2xf32>) -> tensor<1x2x1x1xf32>
  return
}

// -----

func.func @resize_of_another_shape(%x: tensor<1x3x1x1xf32>) {
  %w = npu.constant dense<0.5> : tensor<2x2xf32>
  // expected-error @+1 {{gives 1x3x1x1 but should give 1x2x1x1 (resize_c2)}}
  %0 = npu.resize %x, %w from [0, 1] : (tensor<1x3x1x1xf32>, tensor<2x2xf32>) -> tensor<1x3x1x1xf32>
  return
}

// -----

func.func @select_c1(%c: tensor<3xf32>, %x: tensor<2xf32>) {
  // expected-error @+1 {{cannot broadcast 3 to 2 (select_c1)}}
  %0 = npu.select %c, %x, %x : (tensor<3xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

!fine = tensor<2x!quant.uniform<u8:f32, 0.5>>
!coarse = tensor<2x!quant.uniform<u8:f32, 1.0>>
func.func @select_c2(%x: !fine, %y: !coarse) {
  // expected-error @+1 {{(select_c2)}}
  %0 = npu.select %y, %x, %y : (!coarse, !fine, !coarse) -> !fine
  return
}

// -----

func.func @gather_c1(%x: tensor<1x5x2xf32>, %i: tensor<3xf32>) {
  // expected-error @+1 {{gives 1x5x2 but should give 1x3x2 (gather_c1)}}
  %0 = npu.gather %x at %i : (tensor<1x5x2xf32>, tensor<3xf32>) -> tensor<1x5x2xf32>
  return
}

// -----

func.func @indices_are_no_list(%x: tensor<1x5x2xf32>, %i: tensor<1x3xf32>) {
  // expected-error @+1 {{a list of indices and one type (gather_c1)}}
  %0 = npu.gather %x at %i : (tensor<1x5x2xf32>, tensor<1x3xf32>) -> tensor<1x3x2xf32>
  return
}

// -----

!q = !quant.uniform<u8:f32, 1.0>
func.func @gather_c2(%x: tensor<1x5x2x!q>, %i: tensor<3x!q>) {
  // expected-error @+1 {{needs indices of 32 bits (gather_c2)}}
  %0 = npu.gather %x at %i : (tensor<1x5x2x!q>, tensor<3x!q>) -> tensor<1x3x2x!q>
  return
}

// -----

func.func @filter_c1(%x: tensor<1x5x2xf32>) {
  // expected-error @+1 {{gives 1x5x2 but should give 1x6x2 (filter_c1)}}
  %0 = npu.filter %x from 0 : tensor<1x5x2xf32> -> tensor<1x5x2xf32>
  return
}

// -----

func.func @filter_without_blocks(%x: tensor<5x2xf32>) {
  // expected-error @+1 {{needs three axes (filter_c1)}}
  %0 = npu.filter %x from 0 : tensor<5x2xf32> -> tensor<6x2xf32>
  return
}

// -----

func.func @host_c1(%x: tensor<2xf32>) {
  // expected-error @+1 {{(host_c1)}}
  %0 = npu.host(%x) {annotations = [{}], graph = "\1A\00"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @result_without_a_port(%x: tensor<2xf32>) {
  // expected-error @+1 {{(host_c1)}}
  %0 = npu.host(%x) {annotations = [{}], graph = "\12\00"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @result_without_annotations(%x: tensor<2xf32>) {
  // expected-error @+1 {{(host_c1)}}
  %0 = npu.host(%x) {annotations = [], graph = "\12\00\1A\00"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @graph_cut_short(%x: tensor<2xf32>) {
  // expected-error @+1 {{(host_c1)}}
  %0 = npu.host(%x) {annotations = [{}], graph = "\12\00\1A\00\0A"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}
