// in: 1; 10
// want: 1 + 10
func.func @main(%x: i32, %y: i32) -> i32 {
  %zeros = arith.constant dense<0> : vector<4xi32>
  %left = vector.broadcast %x : i32 to vector<4xi32>
  %right = vector.broadcast %y : i32 to vector<2xi32>
  %once = vector.insert_strided_slice %left, %zeros {offsets = [0], strides = [1]} : vector<4xi32> into vector<4xi32>
  %part = vector.extract_strided_slice %once {offsets = [0], sizes = [3], strides = [1]} : vector<4xi32> to vector<3xi32>
  %under = vector.insert_strided_slice %part, %zeros {offsets = [0], strides = [1]} : vector<3xi32> into vector<4xi32>
  %both = vector.insert_strided_slice %right, %under {offsets = [2], strides = [1]} : vector<2xi32> into vector<4xi32>
  %middle = vector.extract_strided_slice %both {offsets = [1], sizes = [2], strides = [1]} : vector<4xi32> to vector<2xi32>
  %r = vector.reduction <add>, %middle : vector<2xi32> into i32
  return %r : i32
}
