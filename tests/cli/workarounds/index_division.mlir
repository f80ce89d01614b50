// in: -2**63; 2**62
// want: -2; -2
func.func @main(%n: index, %d: index) -> (index, index) {
  %up = index.ceildivs %n, %d
  %down = index.floordivs %n, %d
  return %up, %down : index, index
}
