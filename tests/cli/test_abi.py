"""What ELF, Linux and the calling conventions ask of us. The system's own tools are the oracle."""

import ctypes
import itertools
import json
import platform
import re
import struct
from pathlib import Path

import kernwright
import numpy as np
import pytest
from conftest import INPUTS, ROOT, call, run
from conftest import kernwright as command
from kernwright.errors import ArgumentError
from kernwright.target import Target


@pytest.mark.parametrize("model", ["-fPIC", "-fPIE", "-fno-pic"])
def test_a_program_links_as_it_does_natively(model):
    run("clang-22", "-O1", "-fcommon", model, "-S", "-emit-llvm", INPUTS / "linkage.c")
    run("gcc", INPUTS / "linkage.c")
    assert command("run", "linkage.ll").stdout == run("./a.out").stdout
    crash = command("run", "linkage.ll", "-e", "overwrite_constant", status=1)
    assert "segmentation fault" in crash.stderr


def test_c_gets_a_bool_as_a_whole_byte():
    source = """
    func.func private @take(i1)
    func.func @odd(%x: i32) -> i1 {
      %bit = arith.trunci %x : i32 to i1
      call @take(%bit) : (i1) -> ()
      return %bit : i1
    }"""
    taken = []
    take = ctypes.CFUNCTYPE(None, ctypes.c_uint8)(taken.append)
    function = kernwright.compile(source, symbols={"take": take}).odd
    odd = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_int32)(function.address)
    assert [odd(x) for x in (6, 7, -2)] == taken == [0, 1, 0]


@pytest.mark.skipif(not Target("native").has("amx-int8"), reason="needs AMX")
def test_a_kernel_may_use_amx_itself():
    source = """
    func.func @main(%a: memref<16x64xi8>, %c: memref<16x16xi32>) {
      %0 = arith.constant 0 : index
      %x = amx.tile_load %a[%0, %0] : memref<16x64xi8> into !amx.tile<16x64xi8>
      %y = amx.tile_load %a[%0, %0] : memref<16x64xi8> into !amx.tile<16x64xi8>
      %z = amx.tile_zero : !amx.tile<16x16xi32>
      %p = amx.tile_muli %x, %y, %z : !amx.tile<16x64xi8>, !amx.tile<16x64xi8>, !amx.tile<16x16xi32>
      amx.tile_store %c[%0, %0], %p : memref<16x16xi32>, !amx.tile<16x16xi32>
      return
    }"""
    a = np.random.default_rng(0).integers(-99, 99, (16, 64), np.int8)
    want = np.einsum("mkq,knq->mn", *2 * [a.reshape(16, 16, 4).astype(np.int32)])
    np.testing.assert_array_equal(call(source, a, np.zeros((16, 16), np.int32), outputs=2)[1], want)


@pytest.mark.parametrize("architecture", [platform.machine(), "aarch64"])
def test_an_export_binds_the_symbols_that_a_program_would(architecture):
    table = (ROOT / "src/compiler/llvm/export/libraries.c").read_text()
    rows = re.findall(r'"2\.[\d.]+",\s+([^}]+)\}', table)
    names = [name for row in rows for name in row.replace('"', "").split()]
    assert {"memcpy", "pthread_cond_wait", "expf"} <= set(names)
    Path("list.c").write_text(
        f"extern char {', '.join(f'{name}[]' for name in names)};"
        f"void *pick(int i) {{ return (void *[]){{{', '.join(names)}}}[i]; }}"
    )
    triple = f"{architecture}-linux-gnu"
    run("clang-22", f"--target={triple}", "-fno-builtin", "-S", "-emit-llvm", "list.c")
    command("export", "list.ll", f"-mtriple={triple}", "-o", "liblist.so")
    program = f"""#include "liblist.h"
    void *pick(int), *theirs;
    int main(void) {{
      for (int i = 0; i < {len(names)}; i++)
        if (list_pick(i, &theirs) || theirs != pick(i)) return 1 + i;
    }}"""
    inputs = ["-xnone", "list.c", "./liblist.so", "-lm"]
    run(f"{triple}-gcc", "-fno-builtin", "-xc", "-", *inputs, input=program)
    emulator = [f"qemu-{architecture}", "-L", f"/usr/{triple}"]
    run(*(emulator if architecture != platform.machine() else []), "./a.out")


def test_results_under_other_conventions_are_not_misread():
    source = """
    func.func @array(%a: memref<?xf32>) -> memref<?xf32> { return %a : memref<?xf32> }
    func.func @index(%n: index) -> index { return %n : index }"""
    passes = "convert-func-to-llvm{index-bitwidth=32},reconcile-unrealized-casts"
    narrow = kernwright.compile(source, passes=passes)
    assert narrow.index(-5) == -5
    assert narrow.array.arguments == ["ptr", "ptr", "i32", "i32", "i32"]

    bare = kernwright.compile("""
    memref.global "private" @pair : memref<2xf32> = dense<[1.0, 2.0]>
    func.func @main() -> memref<2xf32> attributes {llvm.bareptr} {
      %pair = memref.get_global @pair : memref<2xf32>
      return %pair : memref<2xf32>
    }""")
    assert bare.main.results == ["ptr"]


def test_memrefs_that_share_elements_are_never_parted():
    add = kernwright.compile(
        """
    func.func @main(%a: memref<?xi32>, %b: memref<?xi32>) {
      %0 = arith.constant 0 : index
      %n = memref.dim %a, %0 : memref<?xi32>
      affine.for %i = 0 to %n {
        %x = memref.load %a[%i] : memref<?xi32>
        %y = memref.load %b[%i] : memref<?xi32>
        %sum = arith.addi %x, %y : i32
        memref.store %sum, %b[%i] : memref<?xi32>
      }
      return
    }""",
        plain_loops=True,
    ).main
    views = [slice(start, start + 4 * step, step) for start in (12, 13, 16) for step in (1, 2, -3)]
    for a, b in itertools.product(views, views):
        x, want = np.arange(30, dtype=np.int32), list(range(30))
        for i, j in zip(range(30)[a], range(30)[b], strict=True):
            want[j] += want[i]
        if a != b and (a.step, b.step) != (1, 1) and np.shares_memory(x[a], x[b]):
            with pytest.raises(ArgumentError, match=r"arguments 1 and 2 .* share memory"):
                add(x[a], x[b])
        else:
            add(x[a], x[b])
            assert x.tolist() == want


def test_explain_survives_a_table_of_relocations_with_no_size_of_entry():
    run("clang-22", "-g", "-O1", "-c", INPUTS / "own_threads.c", "-o", "a.o")
    whole = command("explain", "a.o", "--json").stdout
    image = bytearray(Path("a.o").read_bytes())
    table, count = struct.unpack_from("<Q12xH", image, 0x28)
    for header in range(table, table + 64 * count, 64):
        image[header + 56 : header + 64] = bytes(8)
    Path("a.o").write_bytes(image)
    damaged = command("explain", "a.o", "--json").stdout
    assert len(json.loads(damaged)["loops"]) == len(json.loads(whole)["loops"]) > 0


def test_explain_names_its_limit_on_sections():
    source = "".join(f".section .text.{i}\nret\n" for i in range(66000))
    run("clang-22", "-c", "-xassembler", "-", "-o", "a.o", input=source)
    assert "more sections than the limit" in command("explain", "a.o", status=1).stderr
