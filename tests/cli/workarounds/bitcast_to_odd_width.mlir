// want: [(0x3CA5F0 >> 3 * i) & 7 for i in range(8)]
func.func private @unpack(%bytes: vector<3xi8>) -> vector<8xi3> {
  %fields = vector.bitcast %bytes : vector<3xi8> to vector<8xi3>
  return %fields : vector<8xi3>
}
func.func @f() -> memref<8xi32> {
  %c0 = arith.constant 0 : index
  %bytes = arith.constant dense<[0xF0, 0xA5, 0x3C]> : vector<3xi8>
  %fields = call @unpack(%bytes) : (vector<3xi8>) -> vector<8xi3>
  %wide = arith.extui %fields : vector<8xi3> to vector<8xi32>
  %m = memref.alloc() : memref<8xi32>
  vector.store %wide, %m[%c0] : memref<8xi32>, vector<8xi32>
  return %m : memref<8xi32>
}
