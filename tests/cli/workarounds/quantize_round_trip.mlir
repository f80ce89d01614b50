// in: 1.25
// want: 1
// passes: canonicalize
!q = !quant.uniform<i8:f32, 1.0>
func.func @f(%x: f32) -> f32 {
  %q = quant.qcast %x : f32 to !q
  %r = quant.dcast %q : !q to f32
  return %r : f32
}
