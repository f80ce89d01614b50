// in: 9
// want: 16
func.func @main(%x: index) -> index {
  %r = affine.apply affine_map<(d) -> (d + ((d floordiv 4) * 4 - 1))>(%x)
  return %r : index
}
