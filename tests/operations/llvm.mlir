// Those of the LLVM dialect's operations that are not in a table.
// Globals and calls.
// want: 42
llvm.module_flags [#llvm.mlir.module_flag<error, "wchar_size", 4 : i32>]
llvm.linker_options ["lib", "m"]
llvm.comdat @groups { llvm.comdat_selector @one any }
llvm.mlir.global linkonce_odr @cell(1 : i32) comdat(@groups::@one) : i32
llvm.mlir.global internal thread_local @own(2 : i32) : i32
llvm.mlir.global_ctors ctors = [@start], priorities = [0 : i32], data = [#llvm.zero]
llvm.mlir.global_dtors dtors = [@start], priorities = [0 : i32], data = [#llvm.zero]
llvm.mlir.alias internal @other_name : i32 {
  %p = llvm.mlir.addressof @cell : !llvm.ptr
  llvm.return %p : !llvm.ptr
}

llvm.func internal @start() {
  %p = llvm.mlir.addressof @cell : !llvm.ptr
  %x = llvm.mlir.constant(-40 : i32) : i32
  llvm.store %x, %p : i32, !llvm.ptr
  llvm.return
}

llvm.func internal @second_of(%count: i32, ...) -> i32 {
  %one = llvm.mlir.constant(1 : i32) : i32
  %list = llvm.alloca %one x !llvm.array<4 x i64> : (i32) -> !llvm.ptr
  %copy = llvm.alloca %one x !llvm.array<4 x i64> : (i32) -> !llvm.ptr
  llvm.intr.vastart %list : !llvm.ptr
  %first = llvm.va_arg %list : (!llvm.ptr) -> i32
  llvm.intr.vacopy %list to %copy : !llvm.ptr, !llvm.ptr
  %second = llvm.va_arg %copy : (!llvm.ptr) -> i32
  llvm.intr.vaend %copy : !llvm.ptr
  llvm.intr.vaend %list : !llvm.ptr
  llvm.return %second : i32
}

llvm.func @main() -> i32 {
  %p = llvm.mlir.addressof @other_name : !llvm.ptr
  %x = llvm.load %p : !llvm.ptr -> i32
  %false = llvm.mlir.constant(false) : i1
  %size = llvm.call_intrinsic "llvm.abs"(%x, %false) : (i32, i1) -> i32
  %own = llvm.mlir.addressof @own : !llvm.ptr
  %q = "llvm.intr.threadlocal.address"(%own) : (!llvm.ptr) -> !llvm.ptr
  %two = llvm.load %q : !llvm.ptr -> i32
  %f = llvm.dso_local_equivalent @second_of : !llvm.ptr
  %got = llvm.call %f(%two, %x, %size) vararg(!llvm.func<i32 (i32, ...)>) : !llvm.ptr, (i32, i32, i32) -> i32
  %same = llvm.inline_asm "", "=r,0" %got : (i32) -> i32
  %r = llvm.add %same, %two : i32
  llvm.return %r : i32
}

// -----
// want: 7
llvm.mlir.ifunc internal @chosen : !llvm.func<i32 ()>, !llvm.ptr @choose
llvm.func internal @seven() -> i32 {
  %x = llvm.mlir.constant(7 : i32) : i32
  llvm.return %x : i32
}
llvm.func internal @choose() -> !llvm.ptr {
  %f = llvm.mlir.addressof @seven : !llvm.ptr
  llvm.return %f : !llvm.ptr
}
llvm.func @main() -> i32 {
  %r = llvm.call @chosen() : () -> i32
  llvm.return %r : i32
}

// -----
// Branches. The traps and the handler of exceptions are compiled, and not reached.
// in: 2
// want: 2
llvm.func @__gxx_personality_v0(...) -> i32
llvm.func @abs(i32) -> i32
llvm.func @main(%x: i32) -> i32 attributes {personality = @__gxx_personality_v0} {
  %null = llvm.mlir.zero : !llvm.ptr
  %target = llvm.blockaddress <function = @main, tag = <id = 0>> : !llvm.ptr
  llvm.switch %x : i32, ^trap [2: ^call, 3: ^debug, 4: ^sanitizer]
^call:
  %y = llvm.invoke @abs(%x) to ^returned unwind ^thrown : (i32) -> i32
^returned:
  %same = llvm.icmp "eq" %x, %y : i32
  llvm.cond_br %same, ^jump, ^trap
^jump:
  llvm.indirectbr %target : !llvm.ptr, [^end]
^end:
  llvm.blocktag <id = 0>
  llvm.return %y : i32
^thrown:
  %exception = llvm.landingpad cleanup : !llvm.struct<(ptr, i32)>
  %id = llvm.intr.eh.typeid.for %null : (!llvm.ptr) -> i32
  llvm.resume %exception : !llvm.struct<(ptr, i32)>
^debug:
  llvm.intr.debugtrap
  llvm.br ^trap
^sanitizer:
  llvm.intr.ubsantrap <{failureKind = 1 : i8}>
  llvm.unreachable
^trap:
  llvm.intr.trap
  llvm.unreachable
}

// -----
// Memory, and the hints that must change nothing.
// in: 5
// want: 5; 6; 0x01010101; 0x02020202; 5
#file = #llvm.di_file<"a.c" in "">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
#function = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "main", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
#variable = #llvm.di_local_variable<scope = #function, name = "x">
#label = #llvm.di_label<scope = #function, name = "here", file = #file, line = 1>
#scope = #llvm.alias_scope<id = distinct[2]<>, domain = <id = distinct[3]<>>>
!p = !llvm.ptr
llvm.mlir.global private constant @note("note\00")

llvm.func internal @described(%x: i32, %p: !p) {
  llvm.intr.dbg.value #variable = %x : i32
  llvm.intr.dbg.declare #variable = %p : !p
  llvm.intr.dbg.label #label
  llvm.return
} loc(fused<#function>["a.c":1:1])

func.func @main(%x: i32) -> (i32, i32, i32, i32, i32) {
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %one = arith.constant 1 : i8
  %two = arith.constant 2 : i8
  %true = arith.constant true
  %all = arith.constant -1 : i64
  %note = llvm.mlir.addressof @note : !p
  %null = llvm.mlir.zero : !p
  %stack = llvm.intr.stacksave : !p
  %a = llvm.alloca %c4 x i32 : (i32) -> !p
  llvm.intr.lifetime.start %a : !p
  %b = llvm.getelementptr %a[1] : (!p) -> !p, i32
  %c = llvm.getelementptr %a[2] : (!p) -> !p, i32
  llvm.store %x, %a : i32, !p
  llvm.call @described(%x, %a) : (i32, !p) -> ()
  %old = llvm.atomicrmw add %a, %c1 seq_cst : !p, i32
  llvm.fence seq_cst
  %pair = llvm.cmpxchg %a, %x, %c1 seq_cst seq_cst : !p, i32
  %found = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>
  "llvm.intr.memset"(%a, %one, %c4) <{isVolatile = false}> : (!p, i8, i32) -> ()
  "llvm.intr.memcpy"(%b, %a, %c4) <{isVolatile = false}> : (!p, !p, i32) -> ()
  "llvm.intr.memset.inline"(%a, %two) <{isVolatile = false, len = 4 : i32}> : (!p, i8) -> ()
  "llvm.intr.memcpy.inline"(%c, %a) <{isVolatile = false, len = 4 : i32}> : (!p, !p) -> ()
  %c8 = arith.constant 8 : i32
  "llvm.intr.memmove"(%a, %b, %c8) <{isVolatile = false}> : (!p, !p, i32) -> ()

  %fixed = llvm.intr.invariant.start 4, %a : !p
  "llvm.intr.prefetch"(%a) <{rw = 0 : i32, hint = 3 : i32, cache = 1 : i32}> : (!p) -> ()
  llvm.intr.assume %true : i1
  llvm.intr.experimental.noalias.scope.decl #scope
  "llvm.intr.var.annotation"(%a, %note, %note, %c1, %null) : (!p, !p, !p, i32, !p) -> ()
  %p0 = "llvm.intr.ptr.annotation"(%a, %note, %note, %c1, %null) : (!p, !p, !p, i32, !p) -> !p
  %p1 = llvm.intr.launder.invariant.group %p0 : !p
  %p2 = llvm.intr.strip.invariant.group %p1 : !p
  %p3 = llvm.intr.ptrmask %p2, %all : (!p, i64) -> !p
  %p4 = llvm.addrspacecast %p3 : !p to !llvm.ptr<1>
  %address = llvm.ptrtoint %p4 : !llvm.ptr<1> to i64
  %p5 = llvm.inttoptr %address : i64 to !p
  %ones = llvm.load %p5 : !p -> i32
  %twos = llvm.load %b : !p -> i32
  llvm.intr.invariant.end %fixed, 4, %a : !p
  llvm.intr.lifetime.end %a : !p
  llvm.intr.stackrestore %stack : !p

  %x1 = "llvm.intr.annotation"(%x, %note, %note, %c1) : (i32, !p, !p, i32) -> i32
  %poison = llvm.mlir.poison : !llvm.array<1 x i32>
  %undefined = llvm.mlir.undef : !llvm.struct<(array<1 x i32>)>
  %inner = llvm.insertvalue %x1, %poison[0] : !llvm.array<1 x i32>
  %outer = llvm.insertvalue %inner, %undefined[0] : !llvm.struct<(array<1 x i32>)>
  %x2 = llvm.extractvalue %outer[0, 0] : !llvm.struct<(array<1 x i32>)>
  return %old, %found, %ones, %twos, %x2 : i32, i32, i32, i32, i32
}

// -----
// Each kind of access of vectors copies from the first array to a row of the second.
// in: arange(1, 9, dtype=int32); zeros((5, 4), int32)
// want: _; [[1, 0, 3, 4], [1, 2, 3, 0], [1, 0, 3, 4], [1, 0, 3, 0], [1, 2, 5, 6]]
!p = !llvm.ptr
!v = vector<4xi32>
!mask = vector<4xi1>
!pointers = vector<4x!llvm.ptr>
func.func @main(%from: memref<8xi32>, %to: memref<5x4xi32>) {
  %i = memref.extract_aligned_pointer_as_index %from : memref<8xi32> -> index
  %j = memref.extract_aligned_pointer_as_index %to : memref<5x4xi32> -> index
  %i64 = arith.index_cast %i : index to i64
  %j64 = arith.index_cast %j : index to i64
  %p = llvm.inttoptr %i64 : i64 to !p
  %q = llvm.inttoptr %j64 : i64 to !p
  %q1 = llvm.getelementptr %q[1] : (!p) -> !p, !v
  %q2 = llvm.getelementptr %q[2] : (!p) -> !p, !v
  %q3 = llvm.getelementptr %q[3] : (!p) -> !p, !v
  %q4 = llvm.getelementptr %q[4] : (!p) -> !p, !v
  %m = arith.constant dense<[true, false, true, true]> : !mask
  %zeros = arith.constant dense<0> : !v
  %c2 = arith.constant 2 : i64
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i64
  %a = llvm.intr.masked.load %p, %m, %zeros {alignment = 4 : i32} : (!p, !mask, !v) -> !v
  llvm.intr.masked.store %a, %q, %m {alignment = 4 : i32} : !v, !mask into !p
  %b = "llvm.intr.masked.expandload"(%p, %m, %zeros) : (!p, !mask, !v) -> !v
  "llvm.intr.masked.compressstore"(%b, %q1, %m) : (!v, !p, !mask) -> ()
  %steps = llvm.intr.stepvector : !v
  %sources = llvm.getelementptr %p[%steps] : (!p, !v) -> !pointers, i32
  %targets = llvm.getelementptr %q2[%steps] : (!p, !v) -> !pointers, i32
  %c = llvm.intr.masked.gather %sources, %m, %zeros {alignment = 4 : i32} : (!pointers, !mask, !v) -> !v
  %numbers = "llvm.intr.vp.ptrtoint"(%targets, %m, %c3) : (!pointers, !mask, i32) -> vector<4xi64>
  %again = "llvm.intr.vp.inttoptr"(%numbers, %m, %c3) : (vector<4xi64>, !mask, i32) -> !pointers
  %last = arith.constant dense<[false, false, false, true]> : !mask
  %places = llvm.select %last, %targets, %again : !mask, !pointers
  llvm.intr.masked.scatter %c, %places, %m {alignment = 4 : i32} : !v, !mask into !pointers
  %d = "llvm.intr.vp.load"(%p, %m, %c3) : (!p, !mask, i32) -> !v
  "llvm.intr.vp.store"(%d, %q3, %m, %c3) : (!v, !p, !mask, i32) -> ()
  %f = llvm.intr.matrix.column.major.load %p, <stride = %c4> {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !v from !p stride i64
  llvm.intr.matrix.column.major.store %f, %q4, <stride = %c2> {isVolatile = false, rows = 2 : i32, columns = 2 : i32} : !v to !p stride i64
  return
}

// -----
// A coroutine that suspends once, and then leaves a number in its promise.
// want: 7
!p = !llvm.ptr
llvm.func @aligned_alloc(i64, i64) -> !p
llvm.func @free(!p)
llvm.func internal @coroutine() -> !p attributes {passthrough = ["presplitcoroutine"]} {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c7 = llvm.mlir.constant(7 : i32) : i32
  %false = llvm.mlir.constant(false) : i1
  %null = llvm.mlir.zero : !p
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %promise = llvm.alloca %c1 x i32 {alignment = 4} : (i32) -> !p
  %id = llvm.intr.coro.id %c0, %promise, %null, %null : (i32, !p, !p, !p) -> !llvm.token
  %size = llvm.intr.coro.size : i64
  %alignment = llvm.intr.coro.align : i64
  %frame = llvm.call @aligned_alloc(%alignment, %size) : (i64, i64) -> !p
  %handle = llvm.intr.coro.begin %id, %frame : (!llvm.token, !p) -> !p
  llvm.br ^wait
^wait:
  %saved = llvm.intr.coro.save %handle : (!p) -> !llvm.token
  %why = llvm.intr.coro.suspend %saved, %false : i8
  llvm.switch %why : i8, ^leave [0: ^resumed, 1: ^free]
^resumed:
  llvm.store %c7, %promise : i32, !p
  llvm.br ^wait
^free:
  %memory = llvm.intr.coro.free %id, %handle : (!llvm.token, !p) -> !p
  llvm.call @free(%memory) : (!p) -> ()
  llvm.br ^leave
^leave:
  %none = llvm.mlir.none : !llvm.token
  %ended = llvm.intr.coro.end %handle, %false, %none : (!p, i1, !llvm.token) -> i1
  llvm.return %handle : !p
}

llvm.func @main() -> i32 {
  %c4 = llvm.mlir.constant(4 : i32) : i32
  %false = llvm.mlir.constant(false) : i1
  %handle = llvm.call @coroutine() : () -> !p
  llvm.intr.coro.resume %handle : !p
  %promise = llvm.intr.coro.promise %handle, %c4, %false : (!p, i32, i1) -> !p
  %r = llvm.load %promise : !p -> i32
  llvm.return %r : i32
}
