// in: -0.0
// want: -inf
func.func @main(%zero: f32) -> f32 {
  %zeros = vector.broadcast %zero : f32 to vector<2xf32>
  %sum = vector.reduction <add>, %zeros : vector<2xf32> into f32
  %one = arith.constant 1.0 : f32
  %r = arith.divf %one, %sum : f32
  return %r : f32
}
