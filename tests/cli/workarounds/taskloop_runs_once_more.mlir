// in: 10
// want: 10
func.func @f(%n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %count = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %count : i32, !llvm.ptr
  omp.taskloop {
    omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
      %old = llvm.atomicrmw add %count, %c1 monotonic : !llvm.ptr, i32
      omp.yield
    }
  }
  %r = llvm.load %count : !llvm.ptr -> i32
  return %r : i32
}
