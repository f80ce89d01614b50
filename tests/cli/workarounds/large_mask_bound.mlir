// in: 2**32
// want: True
func.func @main(%n: index) -> i1 {
  %mask = vector.create_mask %n : vector<4xi1>
  %r = vector.reduction <and>, %mask : vector<4xi1> into i1
  return %r : i1
}
