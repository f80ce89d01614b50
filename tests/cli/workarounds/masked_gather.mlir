// in: float32([1, 2, 4, 8]); 4; 2
// want: 1 + 2 + 100 + 100
func.func @main(%m: memref<4xf32>, %outer: index, %inner: index) -> f32 {
  %zero = arith.constant 0 : index
  %at = vector.step : vector<4xindex>
  %hundreds = arith.constant dense<100.0> : vector<4xf32>
  %a = vector.create_mask %outer : vector<4xi1>
  %b = vector.create_mask %inner : vector<4xi1>
  %v = vector.mask %a {
    vector.gather %m[%zero] [%at], %b, %hundreds : memref<4xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  } : vector<4xi1> -> vector<4xf32>
  %r = vector.reduction <add>, %v : vector<4xf32> into f32
  return %r : f32
}
