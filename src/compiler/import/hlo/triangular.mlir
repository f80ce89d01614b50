// Forward substitution, of which Cholesky's factorization is a case. Row i of %x becomes
//
//     (x[i] - the sum over k < i of c[k, i] * x[k]) / pivot(c[i, i])
//
// With %c an upper triangle, that solves c^T y = x. With %c the same buffer as %x, and a square root
// for the pivot, it leaves the upper factor of %x there.
!matrices = memref<?x?x?x!number>
!block = memref<?x?x!number, strided<[?, 1], offset: ?>>

func.func private @minus_product(%sum: !number, %coefficient: !number, %x: !number) -> !number
func.func private @pivot(%diagonal: !number) -> !number
func.func private @divide(%x: !number, %pivot: !number) -> !number
func.func private @first_column(%row: index) -> index

// Takes from %rows rows at %top what the rows above them contribute. Most of the work is this GEMM.
func.func @update(%c: !matrices, %x: !matrices, %batch: index, %top: index, %rows: index,
                  %left: index, %right: index) {
  %columns = arith.subi %right, %left : index
  %factors = memref.subview %c[%batch, 0, %top] [1, %top, %rows] [1, 1, 1] : !matrices to !block
  %above = memref.subview %x[%batch, 0, %left] [1, %top, %columns] [1, 1, 1] : !matrices to !block
  %here = memref.subview %x[%batch, %top, %left] [1, %rows, %columns] [1, 1, 1] : !matrices to !block
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>,
                                   affine_map<(i, j, k) -> (i, j)>],
                  iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%factors, %above : !block, !block) outs(%here : !block) {
  ^bb0(%factor: !number, %known: !number, %sum: !number):
    %less = func.call @minus_product(%sum, %factor, %known) : (!number, !number, !number) -> !number
    linalg.yield %less : !number
  }
  return
}

// Finishes row %i, to which only the rows from %top on have yet to contribute.
func.func @finish_row(%c: !matrices, %x: !matrices, %batch: index, %top: index, %i: index,
                      %left: index, %right: index) {
  %c1 = arith.constant 1 : index
  scf.for %k = %top to %i step %c1 {
    %factor = memref.load %c[%batch, %k, %i] : !matrices
    scf.for %j = %left to %right step %c1 {
      %sum = memref.load %x[%batch, %i, %j] : !matrices
      %known = memref.load %x[%batch, %k, %j] : !matrices
      %less = func.call @minus_product(%sum, %factor, %known) : (!number, !number, !number) -> !number
      memref.store %less, %x[%batch, %i, %j] : !matrices
    }
  }
  %diagonal = memref.load %c[%batch, %i, %i] : !matrices
  %pivot = func.call @pivot(%diagonal) : (!number) -> !number
  scf.for %j = %left to %right step %c1 {
    %sum = memref.load %x[%batch, %i, %j] : !matrices
    %quotient = func.call @divide(%sum, %pivot) : (!number, !number) -> !number
    memref.store %quotient, %x[%batch, %i, %j] : !matrices
  }
  return
}

func.func @substitute(%c: !matrices, %x: !matrices, %batch: index, %n: index, %right: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %block = arith.constant 24 : index
  scf.for %top = %c0 to %n step %block {
    %next = arith.addi %top, %block : index
    %bottom = arith.minui %next, %n : index
    %left = func.call @first_column(%top) : (index) -> index
    %has_above = arith.cmpi ne, %top, %c0 : index
    scf.if %has_above {
      %rows = arith.subi %bottom, %top : index
      func.call @update(%c, %x, %batch, %top, %rows, %left, %right)
          : (!matrices, !matrices, index, index, index, index, index) -> ()
    }
    scf.for %i = %top to %bottom step %c1 {
      func.call @finish_row(%c, %x, %batch, %top, %i, %left, %right)
          : (!matrices, !matrices, index, index, index, index, index) -> ()
    }
  }
  return
}
