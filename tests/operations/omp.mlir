// Loops, with a reduction and a private variable. Each adds 0 + 1 + ... + 9 to the sum.
// want: 180
omp.declare_reduction @add : i32 init {
^bb0(%x: i32):
  %zero = llvm.mlir.constant(0 : i32) : i32
  omp.yield(%zero : i32)
} combiner {
^bb0(%a: i32, %b: i32):
  %sum = llvm.add %a, %b : i32
  omp.yield(%sum : i32)
}
omp.private {type = private} @scratch : i32

llvm.func @add_to(%p: !llvm.ptr, %x: i32) attributes {sym_visibility = "private"} {
  omp.atomic.update %p : !llvm.ptr {
  ^bb0(%old: i32):
    %new = llvm.add %old, %x : i32
    omp.yield(%new : i32)
  }
  llvm.return
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c10 = arith.constant 10 : i32
  %sum = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  %cell = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %sum : i32, !llvm.ptr
  omp.parallel private(@scratch %cell -> %own : !llvm.ptr) {
    omp.wsloop reduction(@add %sum -> %part : !llvm.ptr) {
      omp.loop_nest (%i) : i32 = (%c0) to (%c10) step (%c1) {
        llvm.store %i, %own : i32, !llvm.ptr
        %x = llvm.load %own : !llvm.ptr -> i32
        llvm.call @add_to(%part, %x) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  omp.simd {
    omp.loop_nest (%i) : i32 = (%c0) to (%c10) step (%c1) {
      llvm.call @add_to(%sum, %i) : (!llvm.ptr, i32) -> ()
      omp.yield
    }
  }
  omp.teams {
    omp.distribute {
      omp.loop_nest (%i) : i32 = (%c0) to (%c10) step (%c1) {
        llvm.call @add_to(%sum, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  omp.taskloop {
    omp.loop_nest (%i) : i32 = (%c0) to (%c10) step (%c1) {
      llvm.call @add_to(%sum, %i) : (!llvm.ptr, i32) -> ()
      omp.yield
    }
  }
  %r = llvm.load %sum : !llvm.ptr -> i32
  return %r : i32
}

// -----
// Each construct adds one, in a team of two threads; `critical` and the capture do so on both.
// want: 10
omp.critical.declare @lock

llvm.func @count(%p: !llvm.ptr) attributes {sym_visibility = "private"} {
  %one = llvm.mlir.constant(1 : i32) : i32
  %old = llvm.atomicrmw add %p, %one monotonic : !llvm.ptr, i32
  llvm.return
}

func.func @main() -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %n = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  %seen = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  omp.atomic.write %n = %c0 : !llvm.ptr, i32
  omp.parallel num_threads(%c2 : i32) {
    omp.master { llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
    omp.masked { llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
    omp.critical(@lock) { llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
    omp.sections {
      omp.section { llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
      omp.section { llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
      omp.terminator
    }
    omp.single {
      omp.taskgroup {
        omp.task { omp.taskyield  llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
        omp.terminator
      }
      omp.task { llvm.call @count(%n) : (!llvm.ptr) -> ()  omp.terminator }
      omp.taskwait
      omp.terminator
    }
    omp.flush
    omp.barrier
    omp.atomic.capture {
      omp.atomic.read %seen = %n : !llvm.ptr, !llvm.ptr, i32
      omp.atomic.update %n : !llvm.ptr {
      ^bb0(%old: i32):
        %new = llvm.add %old, %c1 : i32
        omp.yield(%new : i32)
      }
    }
    omp.cancellation_point cancellation_construct_type(parallel)
    omp.cancel cancellation_construct_type(parallel)
    omp.terminator
  }
  %r = llvm.load %n : !llvm.ptr -> i32
  return %r : i32
}

// -----
// Each loop appends the digits 1, 2 and 3 in order.
// want: 123123123123
llvm.mlir.global internal thread_local @number(0 : i64) : i64

llvm.func @append(%p: !llvm.ptr, %digit: i64) attributes {sym_visibility = "private"} {
  %ten = llvm.mlir.constant(10 : i64) : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %old = llvm.load %p : !llvm.ptr -> i64
  %shifted = llvm.mul %old, %ten : i64
  %next = llvm.add %digit, %one : i64
  %new = llvm.add %shifted, %next : i64
  llvm.store %new, %p : i64, !llvm.ptr
  llvm.return
}

func.func @main() -> i64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %c3 = arith.constant 3 : i64
  %global = llvm.mlir.addressof @number : !llvm.ptr
  %p = omp.threadprivate %global : !llvm.ptr -> !llvm.ptr
  llvm.store %c0, %p : i64, !llvm.ptr
  omp.parallel {
    omp.wsloop ordered(0) {
      omp.loop_nest (%i) : i64 = (%c0) to (%c3) step (%c1) {
        omp.ordered.region { llvm.call @append(%p, %i) : (!llvm.ptr, i64) -> ()  omp.terminator }
        omp.yield
      }
    }
    omp.terminator
  }
  omp.wsloop ordered(1) {
    omp.loop_nest (%i) : i64 = (%c0) to (%c3) step (%c1) {
      llvm.call @append(%p, %i) : (!llvm.ptr, i64) -> ()
      omp.ordered depend_type(dependsource) depend_vec(%i : i64) {doacross_num_loops = 1 : i64}
      omp.yield
    }
  }
  %unrolled = omp.new_cli
  omp.canonical_loop(%unrolled) %i : i64 in range(%c3) {
    llvm.call @append(%p, %i) : (!llvm.ptr, i64) -> ()
    omp.terminator
  }
  omp.unroll_heuristic(%unrolled)
  %tiled = omp.new_cli
  omp.canonical_loop(%tiled) %i : i64 in range(%c3) {
    llvm.call @append(%p, %i) : (!llvm.ptr, i64) -> ()
    omp.terminator
  }
  omp.tile <- (%tiled) sizes(%c2 : i64)
  %r = llvm.load %p : !llvm.ptr -> i64
  return %r : i64
}

// -----
// With no device, nothing is mapped. Memory for one comes from the functions that the module has.
// want: 7; 4
omp.declare_mapper @whole : i32 {
^bb0(%p: !llvm.ptr):
  %map = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(tofrom) capture(ByRef) -> !llvm.ptr
  omp.declare_mapper.info map_entries(%map : !llvm.ptr)
}

llvm.func @omp_target_alloc(%bytes: i64, %device: i32) -> !llvm.ptr {
  %p = llvm.inttoptr %bytes : i64 to !llvm.ptr
  llvm.return %p : !llvm.ptr
}

llvm.func @omp_target_free(%p: !llvm.ptr, %device: i32) {
  llvm.return
}

func.func @main() -> (i32, i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %seven = arith.constant 7 : i32
  %p = llvm.alloca %c1 x i32 : (i64) -> !llvm.ptr
  %bounds = omp.map.bounds lower_bound(%c0 : i64) upper_bound(%c0 : i64)
  %to = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(to) capture(ByRef) mapper(@whole) bounds(%bounds) -> !llvm.ptr
  %from = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(from) capture(ByRef) -> !llvm.ptr
  omp.target_enter_data map_entries(%to : !llvm.ptr)
  omp.target_data map_entries(%from : !llvm.ptr) {
    llvm.store %seven, %p : i32, !llvm.ptr
    omp.terminator
  }
  omp.target_update map_entries(%from : !llvm.ptr)
  omp.target_exit_data map_entries(%from : !llvm.ptr)
  %address = omp.target_allocmem %seven : i32, i32
  omp.target_freemem %seven, %address : i32, i64
  %r = llvm.load %p : !llvm.ptr -> i32
  return %r, %address : i32, i64
}

// -----
// A loop of tasks from the first number of each row up to the second, by the third.
// in: int32([[0, 10, 1], [3, 12, 3], [3, 13, 3], [9, 2, -2], [5, 5, 1], [7, 2, 1], [-4, 1, 2]]); zeros(7, int32)
// want: _; [45, 18, 30, 24, 0, 0, -6]
func.func @main(%rows: memref<7x3xi32>, %sums: memref<7xi32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %sum = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  affine.for %row = 0 to 7 {
    %first = affine.load %rows[%row, 0] : memref<7x3xi32>
    %end = affine.load %rows[%row, 1] : memref<7x3xi32>
    %step = affine.load %rows[%row, 2] : memref<7x3xi32>
    llvm.store %c0, %sum : i32, !llvm.ptr
    omp.taskloop {
      omp.loop_nest (%i) : i32 = (%first) to (%end) step (%step) {
        %old = llvm.atomicrmw add %sum, %i monotonic : !llvm.ptr, i32
        omp.yield
      }
    }
    %r = llvm.load %sum : !llvm.ptr -> i32
    affine.store %r, %sums[%row] : memref<7xi32>
  }
  return
}
