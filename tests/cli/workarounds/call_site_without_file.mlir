// in: 3
// want: 36
// passes: convert-to-llvm, ensure-debug-info-scope-on-llvm-func
func.func @main(%x: f32) -> f32 {
  %sum = arith.addf %x, %x : f32 loc(callsite(unknown at "a.py":1:1))
  %half = arith.mulf %sum, %x : f32 loc(callsite("f"("b.py":2:1) at callsite("g" at fused["a.py":1:1, "c.py":3:1])))
  %r = arith.addf %half, %half : f32 loc(callsite(fused["a.py":1:1, "c.py":3:1] at unknown))
  return %r : f32
}
