// Casts round to nearest even and saturate, and a round trip is not the identity.
// in: float32([-inf, -100, -0.3, 0.25, 0.75, 61, 3e9, inf])
// want: [-128, -128, 3, 4, 6, 126, 127, 127]; [-66, -66, -0.5, 0, 1, 61, 61.5, 61.5]; [-5, -5, 0, 0, 1, 20, 20, 20]; [0, 28, 128, 128, 129, 189, 255, 255]; [-2**31, -100, 0, 0, 1, 61, 2**31 - 1, 2**31 - 1]
!signed = !quant.uniform<i8:f32, 0.5:4>
!narrow = !quant.uniform<i8<-5:20>:f32, 1.0>
!unsigned = !quant.uniform<u8:f32, 1.0:128>
!wide = !quant.uniform<i32:f32, 1.0>
func.func @main(%x: tensor<?xf32>) -> (tensor<?xi8>, tensor<?xf32>, tensor<?xf32>, tensor<?xi32>, tensor<?xi32>) {
  %a = quant.qcast %x : tensor<?xf32> to tensor<?x!signed>
  %stored = quant.scast %a : tensor<?x!signed> to tensor<?xi8>
  %back = quant.dcast %a : tensor<?x!signed> to tensor<?xf32>
  %b = quant.qcast %x : tensor<?xf32> to tensor<?x!narrow>
  %held = quant.dcast %b : tensor<?x!narrow> to tensor<?xf32>
  %c = quant.qcast %x : tensor<?xf32> to tensor<?x!unsigned>
  %bytes = quant.scast %c : tensor<?x!unsigned> to tensor<?xi8>
  %counts = arith.extui %bytes : tensor<?xi8> to tensor<?xi32>
  %d = quant.qcast %x : tensor<?xf32> to tensor<?x!wide>
  %words = quant.scast %d : tensor<?x!wide> to tensor<?xi32>
  return %stored, %back, %held, %counts, %words : tensor<?xi8>, tensor<?xf32>, tensor<?xf32>, tensor<?xi32>, tensor<?xi32>
}

// -----
// Scalars, through a call; and halves, whose quotient needs more range than they have.
// in: -56; float16([1000])
// want: 144; [32767]
!q = !quant.uniform<u8:f32, 2.0:128>
func.func private @real(%q: !q) -> f32 {
  %r = quant.dcast %q : !q to f32
  return %r : f32
}

func.func @main(%x: i8, %h: tensor<1xf16>) -> (f32, tensor<1xi16>) {
  %q = quant.scast %x : i8 to !q
  %r = call @real(%q) : (!q) -> f32
  %fine = quant.qcast %h : tensor<1xf16> to tensor<1x!quant.uniform<i16:f16, 0.01>>
  %stored = quant.scast %fine : tensor<1x!quant.uniform<i16:f16, 0.01>> to tensor<1xi16>
  return %r, %stored : f32, tensor<1xi16>
}

// -----
// A scale and zero point for each channel, and for each block.
// in: int8([[1, 2, 3, 4], [5, 6, 7, -56]])
// want: [[-18, -16, -14, -12], [-97.5, -97, -96.5, 0]]; [[0, 1, 2, 4], [8, 12, -1544, 0]]; [[1, 2, 3, 4], [5, 6, 7, -56]]
!channels = tensor<?x4x!quant.uniform<u8:f32:0, {2.0:10, 0.5:200}>>
!blocks = tensor<?x4x!quant.uniform<u8:f32:{0:1, 1:2}, {{1.0:1, 2.0:2}, {4.0:3, 8.0:200}}>>
func.func @main(%x: tensor<?x4xi8>) -> (tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xi8>) {
  %a = quant.scast %x : tensor<?x4xi8> to !channels
  %by_channel = quant.dcast %a : !channels to tensor<?x4xf32>
  %b = quant.scast %x : tensor<?x4xi8> to !blocks
  %by_block = quant.dcast %b : !blocks to tensor<?x4xf32>
  %again = quant.qcast %by_block : tensor<?x4xf32> to !blocks
  %stored = quant.scast %again : !blocks to tensor<?x4xi8>
  return %by_channel, %by_block, %stored : tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xi8>
}

// -----
// in: ones(3, float32)
// fails: dimension 0 of quant.qcast is 3, but must be 2
!q = tensor<?x!quant.uniform<i8:f32:0, {2.0, 0.5}>>
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %q = quant.qcast %x : tensor<?xf32> to !q
  %r = quant.dcast %q : !q to tensor<?xf32>
  return %r : tensor<?xf32>
}
