// in: 100
// want: 30001; 10000
#rows = {indexing_maps = [affine_map<(b, k) -> (b, k)>, affine_map<(b, k) -> (k, b)>, affine_map<(b, k) -> (b)>],
         iterator_types = ["parallel", "reduction"]}
#largest = {indexing_maps = [affine_map<(b, k) -> (b, k)>, affine_map<(b, k) -> (k, b)>, affine_map<(b, k) -> (b)>],
            iterator_types = ["parallel", "reduction"], kind = #vector.kind<maxsi>}
func.func @main(%x: i8) -> (i32, i32) {
  %a = vector.broadcast %x : i8 to vector<2x3xi8>
  %b = vector.broadcast %x : i8 to vector<3x2xi8>
  %ones = arith.constant dense<1> : vector<2xi32>
  %sums = vector.contract #rows %a, %b, %ones : vector<2x3xi8>, vector<3x2xi8> into vector<2xi32>
  %maxima = vector.contract #largest %a, %b, %ones : vector<2x3xi8>, vector<3x2xi8> into vector<2xi32>
  %sum = vector.extract %sums[1] : i32 from vector<2xi32>
  %maximum = vector.extract %maxima[1] : i32 from vector<2xi32>
  return %sum, %maximum : i32, i32
}
