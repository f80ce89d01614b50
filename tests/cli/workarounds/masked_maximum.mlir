// in: -5; 3
// want: -5
func.func @main(%x: f32, %n: index) -> f32 {
  %v = vector.broadcast %x : f32 to vector<4xf32>
  %mask = vector.create_mask %n : vector<4xi1>
  %r = vector.mask %mask { vector.reduction <maximumf>, %v : vector<4xf32> into f32 } : vector<4xi1> -> f32
  return %r : f32
}
