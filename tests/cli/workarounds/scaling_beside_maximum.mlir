// in: -0.0; 0; 5
// want: inf; 8
// passes: arith-expand{include-f8e8m0}, convert-arith-to-apfloat
func.func @main(%minus: f32, %plus: f32, %scale: f32) -> (f32, f32) {
  %one = arith.constant 1.0 : f32
  %zero = arith.maximumf %plus, %minus : f32
  %sign = arith.divf %one, %zero : f32
  %two = arith.constant 2.0 : f8E5M2
  %scaled = arith.scaling_extf %two, %scale : f8E5M2, f32 to f32
  return %sign, %scaled : f32, f32
}
