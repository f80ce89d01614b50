// in: 1; 10; 2**63 - 1
// want: 1
func.func @main(%lower: index, %upper: index, %step: index) -> index {
  %c0 = arith.constant 0 : index
  %r = scf.for %i = %lower to %upper step %step iter_args(%sum = %c0) -> index {
    %inside = arith.cmpi sge, %i, %lower : index
    cf.assert %inside, "the counter has wrapped"
    %next = arith.addi %sum, %i : index
    scf.yield %next : index
  }
  return %r : index
}
