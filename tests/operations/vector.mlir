func.func @parts(%m: vector<3x4xi32>, %v: vector<4xi32>, %x: i32) -> (vector<3x4xi32>, vector<3x4xi32>, vector<3xi32>, vector<5xi32>, vector<3x4xi32>) {
  %row = vector.extract %m[2] : vector<4xi32> from vector<3x4xi32>
  %a = vector.insert %v, %m[1] : vector<4xi32> into vector<3x4xi32>
  %part = vector.extract_strided_slice %m {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]} : vector<3x4xi32> to vector<2x2xi32>
  %b = vector.insert_strided_slice %part, %m {offsets = [0, 2], strides = [1, 1]} : vector<2x2xi32> into vector<3x4xi32>
  %e:4 = vector.to_elements %row : vector<4xi32>
  %c = vector.from_elements %e#3, %x, %e#0 : vector<3xi32>
  %d = vector.shuffle %v, %row [7, 0, 4, 2, 2] : vector<4xi32>, vector<4xi32>
  %f = vector.broadcast %v : vector<4xi32> to vector<3x4xi32>
  return %a, %b, %c, %d, %f : vector<3x4xi32>, vector<3x4xi32>, vector<3xi32>, vector<5xi32>, vector<3x4xi32>
}

func.func @layouts(%m: vector<3x4xi32>) -> (vector<4x3xi32>, vector<2x6xi32>, vector<3x8xi16>, vector<3x4xi32>, vector<5xindex>) {
  %a = vector.transpose %m, [1, 0] : vector<3x4xi32> to vector<4x3xi32>
  %b = vector.shape_cast %m : vector<3x4xi32> to vector<2x6xi32>
  %c = vector.bitcast %m : vector<3x4xi32> to vector<3x8xi16>
  %even, %odd = vector.deinterleave %m : vector<3x4xi32> -> vector<3x2xi32>
  %d = vector.interleave %odd, %even : vector<3x2xi32> -> vector<3x4xi32>
  %e = vector.step : vector<5xindex>
  return %a, %b, %c, %d, %e : vector<4x3xi32>, vector<2x6xi32>, vector<3x8xi16>, vector<3x4xi32>, vector<5xindex>
}

func.func @sums(%m: vector<3x4xi32>, %u: vector<3xi32>, %v: vector<4xi32>, %f: vector<4xf32>) -> (vector<3xi32>, vector<3x4xi32>, i32, vector<4xi32>, vector<3x4xi32>, vector<4xf32>) {
  %a = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>], iterator_types = ["parallel", "reduction"]} %m, %v, %u : vector<3x4xi32>, vector<4xi32> into vector<3xi32>
  %b = vector.outerproduct %u, %v, %m : vector<3xi32>, vector<4xi32>
  %mask = vector.constant_mask [3] : vector<4xi1>
  %c = vector.mask %mask { vector.reduction <maxsi>, %v : vector<4xi32> into i32 } : vector<4xi1> -> i32
  %d = vector.multi_reduction <mul>, %m, %v [0] : vector<3x4xi32> to vector<4xi32>
  %e:2 = vector.scan <add>, %m, %u {inclusive = false, reduction_dim = 1} : vector<3x4xi32>, vector<3xi32>
  %g = vector.fma %f, %f, %f : vector<4xf32>
  return %a, %b, %c, %d, %e#0, %g : vector<3xi32>, vector<3x4xi32>, i32, vector<4xi32>, vector<3x4xi32>, vector<4xf32>
}

!m = memref<24xi32>
!v = vector<4xi32>

func.func @memory(%m: memref<24xi32>, %out: memref<24xi32>, %v: vector<4xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c8 = arith.constant 8 : index
  %c12 = arith.constant 12 : index
  %c22 = arith.constant 22 : index
  %first = vector.create_mask %c3 : vector<4xi1>
  %some = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %places = arith.constant dense<[7, 100, 4, 5]> : !v
  %a = vector.load %m[%c3] : !m, !v
  vector.store %a, %out[%c0] : !m, !v
  %b = vector.maskedload %m[%c8], %some, %v : !m, vector<4xi1>, !v into !v
  vector.maskedstore %out[%c3], %first, %b : !m, vector<4xi1>, !v
  %c = vector.expandload %m[%c12], %some, %v : !m, vector<4xi1>, !v into !v
  vector.compressstore %out[%c8], %some, %c : !m, vector<4xi1>, !v
  %d = vector.gather %m[%c3][%places], %some, %v : !m, !v, vector<4xi1>, !v into !v
  vector.scatter %out[%c12][%places], %some, %d : !m, !v, vector<4xi1>, !v
  %e = vector.transfer_read %m[%c22], %x : !m, !v
  vector.transfer_write %e, %out[%c12] : !v, !m
  return
}

func.func @whole_buffer(%v: vector<4xi32>) -> i32 {
  %c3 = arith.constant 3 : index
  %m = memref.alloca() {alignment = 16} : memref<4xi32>
  %whole = vector.type_cast %m : memref<4xi32> to memref<!v>
  memref.store %v, %whole[] : memref<!v>
  %x = memref.load %m[%c3] : memref<4xi32>
  return %x : i32
}

// -----
// prints: ( 1, -2 )
func.func @main() {
  %v = arith.constant dense<[1, -2]> : vector<2xi32>
  vector.print %v : vector<2xi32>
  return
}

// -----
// on: aarch64
// in: int32([1, 2, 3, 4]); int32([8, 9])
// want: [1, 2, 8, 9]; [3, 4]; 1
func.func @main(%v: vector<[4]xi32>, %w: vector<2xi32>) -> (vector<[4]xi32>, vector<2xi32>, index) {
  %a = vector.scalable.insert %w, %v[2] : vector<2xi32> into vector<[4]xi32>
  %b = vector.scalable.extract %v[2] : vector<2xi32> from vector<[4]xi32>
  %n = vector.vscale
  return %a, %b, %n : vector<[4]xi32>, vector<2xi32>, index
}
