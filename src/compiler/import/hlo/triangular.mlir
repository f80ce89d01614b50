// Forward substitution, of which Cholesky's factorization is a case. Row i of %x becomes
//
//     (x[i] - the sum over k < i of c[k, i] * x[k]) / pivot(c[i, i])
//
// With %c an upper triangle, that solves c^T y = x. With %c the same buffer as %x, and a square root
// for the pivot, it leaves the upper factor of %x there.
!matrices = memref<?x?x?x!number>
!indexes = memref<?x?xi32>
!block = memref<?x?x!number, strided<[?, 1], offset: ?>>

// A block is too small to repay the time that scheduling its loops would take.
#as_written = #llvm.loop_annotation<mustProgress = true>

func.func private @minus_product(%sum: !number, %coefficient: !number, %x: !number) -> !number
func.func private @pivot(%diagonal: !number) -> !number
func.func private @divide(%x: !number, %pivot: !number) -> !number
func.func private @exceeds(%x: !number, %y: !number) -> i1
func.func private @first_column(%row: index) -> index

// Takes from the rows %top to %bottom what the rows from %first up to them contribute. The
// coefficients of row %first are row 0 of %c. Most of the work is this GEMM.
func.func @update(%c: !matrices, %x: !matrices, %batch: index, %first: index, %top: index,
                  %bottom: index, %left: index, %right: index) {
  %depth = arith.subi %top, %first : index
  %rows = arith.subi %bottom, %top : index
  %columns = arith.subi %right, %left : index
  %factors = memref.subview %c[%batch, 0, %top] [1, %depth, %rows] [1, 1, 1] : !matrices to !block
  %above = memref.subview %x[%batch, %first, %left] [1, %depth, %columns] [1, 1, 1] : !matrices to !block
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

func.func @subtract_row(%x: !matrices, %batch: index, %i: index, %factor: !number, %k: index,
                        %left: index, %right: index) {
  %c1 = arith.constant 1 : index
  scf.for %j = %left to %right step %c1 {
    %sum = memref.load %x[%batch, %i, %j] : !matrices
    %known = memref.load %x[%batch, %k, %j] : !matrices
    %less = func.call @minus_product(%sum, %factor, %known) : (!number, !number, !number) -> !number
    memref.store %less, %x[%batch, %i, %j] : !matrices
  } {loop_annotation = #as_written}
  return
}

func.func @divide_row(%x: !matrices, %batch: index, %i: index, %diagonal: !number, %left: index,
                      %right: index) {
  %c1 = arith.constant 1 : index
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
      func.call @update(%c, %x, %batch, %c0, %top, %bottom, %left, %right)
          : (!matrices, !matrices, index, index, index, index, index, index) -> ()
    }
    scf.for %i = %top to %bottom step %c1 {
      scf.for %k = %top to %i step %c1 {
        %factor = memref.load %c[%batch, %k, %i] : !matrices
        func.call @subtract_row(%x, %batch, %i, %factor, %k, %left, %right)
            : (!matrices, index, index, !number, index, index, index) -> ()
      }
      %diagonal = memref.load %c[%batch, %i, %i] : !matrices
      func.call @divide_row(%x, %batch, %i, %diagonal, %left, %right)
          : (!matrices, index, index, !number, index, index) -> ()
    }
  }
  return
}

// LU with partial pivoting goes through %a a few columns at a time. Those are copied to the rows of
// %panel, so that all the inner loops run along memory.

func.func @find_pivot(%panel: !matrices, %batch: index, %k: index, %first: index, %m: index)
    -> index {
  %c1 = arith.constant 1 : index
  %start = memref.load %panel[%batch, %k, %first] : !matrices
  %found:2 = scf.for %i = %first to %m step %c1 iter_args(%best = %start, %at = %first)
      -> (!number, index) {
    %x = memref.load %panel[%batch, %k, %i] : !matrices
    %wins = func.call @exceeds(%x, %best) : (!number, !number) -> i1
    %larger = arith.select %wins, %x, %best : !number
    %place = arith.select %wins, %i, %at : index
    scf.yield %larger, %place : !number, index
  }
  return %found#1 : index
}

func.func @swap(%x: !matrices, %batch: index, %i: index, %j: index, %k: index, %l: index) {
  %one = memref.load %x[%batch, %i, %j] : !matrices
  %other = memref.load %x[%batch, %k, %l] : !matrices
  memref.store %other, %x[%batch, %i, %j] : !matrices
  memref.store %one, %x[%batch, %k, %l] : !matrices
  return
}

func.func @factor_panel(%a: !matrices, %panel: !matrices, %pivots: !indexes, %order: !indexes,
                        %batch: index, %top: index, %width: index, %m: index, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %k = %c0 to %width step %c1 {
    %row = arith.addi %top, %k : index
    %best = func.call @find_pivot(%panel, %batch, %k, %row, %m)
        : (!matrices, index, index, index, index) -> index
    %number = arith.index_cast %best : index to i32
    memref.store %number, %pivots[%batch, %row] : !indexes
    %moves = arith.cmpi ne, %best, %row : index
    scf.if %moves {
      %one = memref.load %order[%batch, %row] : !indexes
      %other = memref.load %order[%batch, %best] : !indexes
      memref.store %other, %order[%batch, %row] : !indexes
      memref.store %one, %order[%batch, %best] : !indexes
      scf.for %j = %c0 to %width step %c1 {
        func.call @swap(%panel, %batch, %j, %row, %j, %best)
            : (!matrices, index, index, index, index, index) -> ()
      }
      scf.for %j = %c0 to %n step %c1 {
        func.call @swap(%a, %batch, %row, %j, %best, %j)
            : (!matrices, index, index, index, index, index) -> ()
      }
    }
    %below = arith.addi %row, %c1 : index
    %diagonal = memref.load %panel[%batch, %k, %row] : !matrices
    func.call @divide_row(%panel, %batch, %k, %diagonal, %below, %m)
        : (!matrices, index, index, !number, index, index) -> ()
    %next = arith.addi %k, %c1 : index
    scf.for %j = %next to %width step %c1 {
      %factor = memref.load %panel[%batch, %j, %row] : !matrices
      func.call @subtract_row(%panel, %batch, %j, %factor, %k, %below, %m)
          : (!matrices, index, index, !number, index, index, index) -> ()
    }
  }
  return
}

func.func @copy_panel(%a: !matrices, %panel: !matrices, %batch: index, %top: index, %width: index,
                      %m: index, %fills_panel: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %top to %m step %c1 {
    scf.for %k = %c0 to %width step %c1 {
      %j = arith.addi %top, %k : index
      scf.if %fills_panel {
        %x = memref.load %a[%batch, %i, %j] : !matrices
        memref.store %x, %panel[%batch, %k, %i] : !matrices
      } else {
        %x = memref.load %panel[%batch, %k, %i] : !matrices
        memref.store %x, %a[%batch, %i, %j] : !matrices
      }
    } {loop_annotation = #as_written}
  }
  return
}

// %order starts as the numbers of the rows.
func.func @decompose(%a: !matrices, %panel: !matrices, %pivots: !indexes, %order: !indexes,
                     %batch: index, %m: index, %n: index, %steps: index, %block: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %false = arith.constant false
  scf.for %top = %c0 to %steps step %block {
    %next = arith.addi %top, %block : index
    %bottom = arith.minui %next, %steps : index
    %width = arith.subi %bottom, %top : index
    func.call @copy_panel(%a, %panel, %batch, %top, %width, %m, %true)
        : (!matrices, !matrices, index, index, index, index, i1) -> ()
    func.call @factor_panel(%a, %panel, %pivots, %order, %batch, %top, %width, %m, %n)
        : (!matrices, !matrices, !indexes, !indexes, index, index, index, index, index) -> ()
    func.call @copy_panel(%a, %panel, %batch, %top, %width, %m, %false)
        : (!matrices, !matrices, index, index, index, index, i1) -> ()
    scf.for %i = %top to %bottom step %c1 {
      scf.for %k = %top to %i step %c1 {
        %factor = memref.load %a[%batch, %i, %k] : !matrices
        func.call @subtract_row(%a, %batch, %i, %factor, %k, %bottom, %n)
            : (!matrices, index, index, !number, index, index, index) -> ()
      }
    }
    %has_rest = arith.cmpi ult, %bottom, %steps : index
    scf.if %has_rest {
      func.call @update(%panel, %a, %batch, %top, %bottom, %m, %bottom, %n)
          : (!matrices, !matrices, index, index, index, index, index, index) -> ()
    }
  }
  return
}
