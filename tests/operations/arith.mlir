// The casts with a scale, which is a power of two. arith's other operations are in a table.
// in: 12; 4
// want: 3; 12
func.func @main(%x: f32, %by: f32) -> (f32, f32) {
  %scale = arith.truncf %by : f32 to f8E8M0FNU
  %small = arith.scaling_truncf %x, %scale : f32, f8E8M0FNU to f4E2M1FN
  %stored = arith.extf %small : f4E2M1FN to f32
  %back = arith.scaling_extf %small, %scale : f4E2M1FN, f8E8M0FNU to f32
  return %stored, %back : f32, f32
}
