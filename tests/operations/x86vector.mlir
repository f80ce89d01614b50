// Those of the dialect's operations that read memory.
// on: avxneconvert vbcstnesh2ps vcvtneeph2ps vcvtneoph2ps
// in: float16([9]); arange(8, dtype=float16)
// want: [9, 9, 9, 9]; [0, 2, 4, 6]; [1, 3, 5, 7]
func.func @main(%one: memref<1xf16>, %m: memref<8xf16>) -> (vector<4xf32>, vector<4xf32>, vector<4xf32>) {
  %all = x86vector.avx.bcst_to_f32.packed %one : memref<1xf16> -> vector<4xf32>
  %even = x86vector.avx.cvt.packed.even.indexed_to_f32 %m : memref<8xf16> -> vector<4xf32>
  %odd = x86vector.avx.cvt.packed.odd.indexed_to_f32 %m : memref<8xf16> -> vector<4xf32>
  return %all, %even, %odd : vector<4xf32>, vector<4xf32>, vector<4xf32>
}
