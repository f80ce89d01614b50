"""No write in place shows through another tensor.

Each program is compiled, and compared with the interpreter, for which tensors are values.
"""

import re

import kernwright as library
import numpy as np
import pytest
from conftest import kernwright

PRELUDE = """
!t = tensor<8xi32>
!h = tensor<4xi32>
!d = tensor<?xi32>
#id = affine_map<(i) -> (i)>
ml_program.global private mutable @g(dense<[1, 2, 3, 4, 5, 6, 7, 8]> : !t) : !t
ml_program.global private @k(dense<3> : !t) : !t
ml_program.global private mutable @count(5 : i32) : i32
func.func private @bump(%x: !t) -> !t {
  %c1 = arith.constant 1 : index
  %v = tensor.extract %x[%c1] : !t
  %k = arith.constant 100 : i32
  %w = arith.addi %v, %k : i32
  %r = tensor.insert %w into %x[%c1] : !t
  return %r : !t
}
func.func private @same(%x: !t) -> !t {
  return %x : !t
}
func.func private @twice(%x: !t) -> (!t, !t) {
  %r = arith.addi %x, %x : !t
  return %r, %r : !t, !t
}
func.func private @either(%c: i1, %x: !t) -> !t {
  %k = arith.constant dense<[9, 8, 7, 6, 5, 4, 3, 2]> : !t
  cf.cond_br %c, ^one, ^other
^one:
  return %x : !t
^other:
  return %k : !t
}
func.func private @deep(%n: index, %x: !t) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %p, %q = scf.if %done -> (!t, !t) {
    %k = arith.constant dense<[1, 1, 2, 3, 5, 8, 13, 21]> : !t
    scf.yield %k, %k : !t, !t
  } else {
    %m = arith.subi %n, %c1 : index
    %y = func.call @bump(%x) : (!t) -> !t
    %u, %v = func.call @deep(%m, %y) : (index, !t) -> (!t, !t)
    %w = func.call @bump(%u) : (!t) -> !t
    %s = arith.addi %v, %y : !t
    %z = arith.addi %s, %w : !t
    scf.yield %z, %z : !t, !t
  }
  return %p, %q : !t, !t
}
func.func private @load() -> !t {
  %v = ml_program.global_load @g : !t
  return %v : !t
}
func.func private @store(%x: !t) {
  ml_program.global_store @g = %x : !t
  return
}
func.func private @mix(%x: !t, %y: !t) -> !t {
  %p = call @bump(%x) : (!t) -> !t
  %r = arith.muli %p, %y : !t
  return %r : !t
}
"""
# Each body has %a and %b, which are its own to overwrite, and gives %p and %q.
MAIN = """
func.func @main(%x: !t, %y: !t, %c: i1, %n: index) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %seven = arith.constant 7 : i32
  %a = arith.addi %x, %y : !t
  %b = arith.subi %x, %y : !t
  BODY
  return %p, %q : !t, !t
}"""
BODIES = {
    "result that is an argument": """
    %q = same(%a)
    %p = bump(%a)""",
    "two results in one buffer": """
    %u, %q = call @twice(%a) : (!t) -> (!t, !t)
    %p = bump(%u)""",
    "result that may be a constant": """
    %u = call @either(%c, %a) : (i1, !t) -> !t
    %p = bump(%u)
    %q = call @either(%c, %a) : (i1, !t) -> !t""",
    "recursion": """
    %u, %v = call @deep(%n, %a) : (index, !t) -> (!t, !t)
    %p = bump(%u)
    %q = arith.addi %v, %a : !t""",
    "one tensor as two arguments": """
    %p = call @mix(%a, %a) : (!t, !t) -> !t
    %q = same(%b)""",
    "select": """
    %s = arith.select %c, %a, %b : !t
    %p = bump(%s)
    %q = arith.addi %a, %b : !t""",
    "switch": """
    %s = scf.index_switch %n -> !t
    case 0 { scf.yield %x : !t }
    case 3 { %u = bump(%a)
             scf.yield %u : !t }
    default { scf.yield %a : !t }
    %p = bump(%s)
    %q = bump(%a)""",
    "branch that gives one tensor twice": """
    %u, %q = scf.if %c -> (!t, !t) {
      %w = bump(%a)
      scf.yield %w, %w : !t, !t
    } else {
      scf.yield %b, %a : !t, !t
    }
    %p = bump(%u)""",
    "loop that writes a tensor from outside": """
    %p = scf.for %i = %c0 to %n step %c1 iter_args(%s = %b) -> !t {
      %u = bump(%a)
      %w = arith.addi %u, %s : !t
      scf.yield %w : !t
    }
    %q = same(%x)""",
    "loop that swaps": """
    %u, %q = scf.for %i = %c0 to %n step %c1 iter_args(%s = %a, %t = %b) -> (!t, !t) {
      %w = bump(%s)
      scf.yield %t, %w : !t, !t
    }
    %p = bump(%u)""",
    "loop that starts twice from one tensor": """
    %p, %q = scf.for %i = %c0 to %n step %c1 iter_args(%s = %a, %t = %a) -> (!t, !t) {
      %u = bump(%s)
      %w = arith.addi %t, %u : !t
      scf.yield %u, %w : !t, !t
    }""",
    "loop that keeps the last round's tensor": """
    %p, %q = scf.for %i = %c0 to %n step %c1 iter_args(%s = %a, %t = %b) -> (!t, !t) {
      %u = bump(%s)
      scf.yield %u, %s : !t, !t
    }""",
    "loop that shares an empty tensor with its body": """
    %e = tensor.empty() : !t
    %f = linalg.fill ins(%seven : i32) outs(%e : !t) -> !t
    %p = scf.for %i = %c0 to %n step %c1 iter_args(%s = %f) -> !t {
      %u = linalg.copy ins(%a : !t) outs(%e : !t) -> !t
      %w = linalg.add ins(%u, %s : !t, !t) outs(%s : !t) -> !t
      scf.yield %w : !t
    }
    %q = same(%a)""",
    "while that hands on a constant": """
    %k = arith.constant dense<[2, 3, 5, 7, 11, 13, 17, 19]> : !t
    %r:3 = scf.while (%s = %a, %t = %b, %i = %c0) : (!t, !t, index) -> (!t, !t, index) {
      %u = bump(%s)
      %w = arith.addi %t, %u : !t
      %more = arith.cmpi ult, %i, %n : index
      scf.condition(%more) %w, %u, %i : !t, !t, index
    } do {
    ^bb0(%s: !t, %t: !t, %i: index):
      %j = arith.addi %i, %c1 : index
      %u = arith.select %c, %k, %s : !t
      scf.yield %u, %s, %j : !t, !t, index
    }
    %p = bump(%r#0)
    %q = arith.addi %r#1, %k : !t""",
    "blocks in a region": """
    %p = scf.execute_region -> !t {
      cf.br ^again(%a, %c0 : !t, index)
    ^again(%s: !t, %i: index):
      %u = bump(%b)
      %w = arith.addi %u, %s : !t
      %j = arith.addi %i, %c1 : index
      %more = arith.cmpi ult, %j, %n : index
      cf.cond_br %more, ^again(%w, %j : !t, index), ^done
    ^done:
      scf.yield %w : !t
    }
    %q = bump(%a)""",
    "forall that reads what it shares": """
    %p = scf.forall (%i) = (0) to (8) step (4) shared_outs(%o = %a) -> !t {
      %j = arith.subi %c4, %i : index
      %s = tensor.extract_slice %a[%j] [4] [1] : !t to !h
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %s into %o[%i] [4] [1] : !h into !t
      }
    }
    %q = same(%b)""",
    "forall that writes a slice and drops it": """
    %p = scf.forall (%i) = (0) to (8) step (4) shared_outs(%o = %a) -> !t {
      %s = tensor.extract_slice %o[%i] [4] [1] : !t to !h
      %f = linalg.fill ins(%seven : i32) outs(%s : !h) -> !h
      %w = tensor.extract_slice %f[0] [2] [1] : !h to tensor<2xi32>
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %w into %o[%i] [2] [1] : tensor<2xi32> into !t
      }
    }
    %q = same(%b)""",
    "slice that moves within its tensor": """
    %s = tensor.extract_slice %a[0] [4] [1] : !t to !h
    %p = tensor.insert_slice %s into %a[%n] [4] [1] : !h into !t
    %q = tensor.insert_slice %s into %b[1] [4] [2] : !h into !t""",
    "slice that is written and put elsewhere": """
    %s = tensor.extract_slice %a[0] [4] [1] : !t to !h
    %w = linalg.add ins(%s, %s : !h, !h) outs(%s : !h) -> !h
    %p = tensor.insert_slice %w into %a[2] [4] [1] : !h into !t
    %q = same(%b)""",
    "result that reads the place where it goes": """
    %s = tensor.extract_slice %a[0] [4] [1] : !t to !h
    %e = tensor.empty() : !h
    %w = linalg.add ins(%s, %s : !h, !h) outs(%e : !h) -> !h
    %p = tensor.insert_slice %w into %a[%n] [4] [1] : !h into !t
    %q = same(%b)""",
    "slice that is put back into a constant": """
    %k = arith.constant dense<[2, 3, 5, 7, 11, 13, 17, 19]> : !t
    %s = tensor.extract_slice %k[%n] [4] [1] : !t to !h
    %e = tensor.empty() : !h
    %f = linalg.fill ins(%seven : i32) outs(%e : !h) -> !h
    %w = arith.select %c, %s, %f : !h
    %p = tensor.insert_slice %w into %k[%n] [4] [1] : !h into !t
    %q = arith.addi %k, %a : !t""",
    "body that reads its own destination": """
    %p = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel"]} outs(%a : !t) {
    ^bb0(%old: i32):
      %i = linalg.index 0 : index
      %j = arith.xori %i, %c1 : index
      %v = tensor.extract %a[%j] : !t
      linalg.yield %v : i32
    } -> !t
    %q = same(%b)""",
    "transpose onto itself": """
    %m = tensor.expand_shape %a [[0, 1, 2]] output_shape [2, 2, 2] : !t into tensor<2x2x2xi32>
    %t = linalg.transpose ins(%m : tensor<2x2x2xi32>) outs(%m : tensor<2x2x2xi32>)
        permutation = [2, 0, 1]
    %p = tensor.collapse_shape %t [[0, 1, 2]] : tensor<2x2x2xi32> into !t
    %q = same(%b)""",
    "destination that is needed later": """
    %w = bufferization.materialize_in_destination %b in %a : (!t, !t) -> !t
    %p = bump(%w)
    %q = arith.muli %a, %b : !t""",
    "two buffers of one tensor": """
    %m = bufferization.to_buffer %a : !t to memref<8xi32>
    %o = bufferization.to_buffer %a : !t to memref<8xi32>
    memref.store %seven, %m[%c0] : memref<8xi32>
    memref.store %seven, %o[%c1] : memref<8xi32>
    %u = bufferization.to_tensor %m : memref<8xi32> to !t
    %w = bufferization.to_tensor %o : memref<8xi32> to !t
    %p = arith.muli %u, %w : !t
    %q = same(%a)""",
    "buffer of a tensor that was read from it": """
    %m = bufferization.to_buffer %a : !t to memref<8xi32>
    %p = bufferization.to_tensor %m : memref<8xi32> to !t
    %again = bufferization.to_buffer %p : !t to memref<8xi32>
    memref.store %seven, %again[%c0] : memref<8xi32>
    %q = bufferization.to_tensor %m : memref<8xi32> to !t""",
    "buffer that changes under a tensor": """
    %m = memref.alloc() : memref<8xi32>
    bufferization.materialize_in_destination %a in writable %m : (!t, memref<8xi32>) -> ()
    %p = bufferization.to_tensor %m : memref<8xi32> to !t
    %from = memref.subview %m[0] [6] [1] : memref<8xi32> to memref<6xi32, strided<[1]>>
    %to = memref.subview %m[2] [6] [1] : memref<8xi32> to memref<6xi32, strided<[1], offset: 2>>
    memref.copy %from, %to : memref<6xi32, strided<[1]>> to memref<6xi32, strided<[1], offset: 2>>
    %q = bufferization.to_tensor %m : memref<8xi32> to !t
    memref.dealloc %m : memref<8xi32>""",
    "global that a callee loads and stores": """
    %p = call @load() : () -> !t
    %old = ml_program.global_load @g : !t
    call @store(%a) : (!t) -> ()
    %new = call @load() : () -> !t
    %u = bump(%a)
    %s = arith.muli %old, %new : !t
    %q = arith.addi %s, %u : !t
    call @store(%p) : (!t) -> ()""",
    "global in a loop": """
    %first = ml_program.global_load @g : !t
    scf.for %i = %c0 to %n step %c1 {
      %now = ml_program.global_load @g : !t
      %s = tensor.extract_slice %now[0] [4] [1] : !t to !h
      %w = tensor.insert_slice %s into %now[1] [4] [1] : !h into !t
      %next = arith.addi %w, %first : !t
      ml_program.global_store @g = %next : !t
    }
    %p = ml_program.global_load @g : !t
    ml_program.global_store @g = %first : !t
    %k = ml_program.global_load_const @k : !t
    %u = bump(%k)
    %old = ml_program.global_load @count : i32
    ml_program.global_store @count = %seven : i32
    %q = tensor.insert %old into %u[%c0] : !t
    ml_program.global_store @count = %old : i32""",
}


def source_of(body):
    calls = re.sub(r"= (bump|same)\((%[\w#]+)\)", r"= func.call @\1(\2) : (!t) -> !t", body)
    return PRELUDE + MAIN.replace("BODY", calls)


def count(operation, source):
    shown = kernwright("run", "-", "--emit", "buffers", "--plain-loops", input=source).stdout
    return shown.count(operation)


@pytest.mark.parametrize("name", BODIES)
def test_tensors_stay_values(name):
    x, y = np.arange(10, 90, 10, dtype=np.int32), np.arange(8, dtype=np.int32)
    source = source_of(BODIES[name])
    compiled, interpreted = library.compile(source), library.compile(source, interpret=True)
    for choice, rounds in [(True, 3), (False, 0), (False, 2)]:
        want = interpreted.main(x, y, choice, rounds)
        np.testing.assert_array_equal(compiled.main(x, y, choice, rounds), want)


def test_tiles_of_a_carried_tensor_are_computed_in_place():
    source = """
    !t = tensor<?xf32>
    !h = tensor<4xf32>
    func.func @main(%x: !t, %n: index, %c: i1) -> !t {
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %a = arith.mulf %x, %x : !t
      %b = scf.for %i = %c0 to %n step %c4 iter_args(%s = %a) -> !t {
        %from = tensor.extract_slice %x[%i] [4] [1] : !t to !h
        %e = tensor.empty() : !h
        %w = linalg.exp ins(%from : !h) outs(%e : !h) -> !h
        %next = tensor.insert_slice %w into %s[%i] [4] [1] : !h into !t
        scf.yield %next : !t
      }
      %r = scf.forall (%i) = (0) to (%n) step (4) shared_outs(%o = %b) -> !t {
        %s = tensor.extract_slice %o[%i] [4] [1] : !t to !h
        %w = linalg.add ins(%s, %s : !h, !h) outs(%s : !h) -> !h
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %w into %o[%i] [4] [1] : !h into !t
        }
      }
      return %r : !t
    }"""
    assert count("memref.copy", source) == 0
    assert count("memref.alloc", source) == 1


def test_a_global_that_is_only_read_is_not_copied():
    source = """
    ml_program.global private mutable @g(dense<[1.0, 2.0]> : tensor<2xf32>) : tensor<2xf32>
    func.func @main(%x: tensor<2xf32>) {
      %old = ml_program.global_load @g : tensor<2xf32>
      %new = arith.addf %old, %x : tensor<2xf32>
      ml_program.global_store @g = %new : tensor<2xf32>
      return
    }"""
    assert count("memref.copy", source) == 1


def test_a_subgraph_runs_as_a_function():
    source = """
    ml_program.global private mutable @g(4 : i32) : i32
    ml_program.subgraph @main(%x: i32) -> i32 {
      %start = ml_program.token
      %old, %read = ml_program.global_load_graph @g ordering(%start -> !ml_program.token) : i32
      %written = ml_program.global_store_graph @g = %x ordering(%read -> !ml_program.token) : i32
      %new, %end = ml_program.global_load_graph @g ordering(%written -> !ml_program.token) : i32
      %r = arith.muli %old, %new : i32
      ml_program.output %r : i32
    }"""
    assert kernwright("run", "-", "--in", 5, input=source).stdout.split()[-1] == "20"


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ("@g(#ml_program.extern<!t>) : !t", "is extern, so it must be a number or a dense tensor"),
        ('@g("text") : !t', "has an attribute that is no value"),
        ("mutable @g : !t", "must have a static shape"),
    ],
)
def test_a_global_that_cannot_be_compiled_is_refused_by_name(definition, cause):
    source = f"""!t = tensor<?xf32>
    ml_program.global private {definition}
    func.func @main() -> !t {{
      %v = ml_program.global_load @g : !t
      return %v : !t
    }}"""
    report = kernwright("run", "-", input=source, status=1).stderr
    assert f":2:5: error: ml_program.global @g {cause}" in report
