"""Names that must link or compile: compiler-rt's, other libraries' thread-locals, an export's."""

import re
from fractions import Fraction
from pathlib import Path

import kernwright as kw
import numpy as np
import pytest
from conftest import LLVM, kernwright, run

ONCE = r"""
#include <cstdio>
#include <mutex>
#include <thread>
extern thread_local int counter;
extern "C" int read_counter();
static std::once_flag flag;
extern "C" void go() {
    int runs = 0, elsewhere = 0;
    counter += 1;
    std::thread other([&] { std::call_once(flag, [&] { runs++; }); elsewhere = counter += 10; });
    std::call_once(flag, [&] { runs++; });
    other.join();
    printf("%d %d %d %d\n", runs, counter, read_counter(), elsewhere);
}
"""


def test_thread_locals_of_other_libraries():
    library = "__thread int pad = 1, counter = 5; int read_counter(void) { return counter; }"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "libcounter.so", input=library)
    run(LLVM / "bin/clang++", "-O1", "-S", "-emit-llvm", "-xc++", "-", "-o", "once.ll", input=ONCE)
    done = kernwright("run", "once.ll", "-e", "go", "-shared-libs", "./libcounter.so")
    assert done.stdout == "1 6 6 15\n"

    Path("main.c").write_text('#include "libonce.h"\nint main(void) { return !!once_go(); }')
    for output, more in {"./libonce.so": [], "libonce.o": ["-lstdc++", "-lm"]}.items():
        kernwright("export", "once.ll", "-e", "go", "-o", output)
        run("cc", "main.c", output, "./libcounter.so", *more, "-o", "main")
        assert run("./main").stdout == "1 6 6 15\n"


def test_a_thread_local_that_is_none_is_refused():
    source = """@environ = external thread_local global ptr
    define ptr @f() { %p = load ptr, ptr @environ
    ret ptr %p }"""
    with pytest.raises(kw.Error, match="'environ' is declared thread-local"):
        kw.compile(source)


NUMBERS = ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "i32", "i64", "i128"]
WIDTHS = dict(zip(NUMBERS, [16, 16, 32, 64, 80, 128, 32, 64, 128], strict=True))


def conversions(a, b):
    if a[0] == "i":
        return [] if b[0] == "i" else ["sitofp", "uitofp"]
    if b[0] == "i":
        return ["fptosi", "fptoui"]
    return ["fpext"] if WIDTHS[a] < WIDTHS[b] else ["fptrunc"] if WIDTHS[a] > WIDTHS[b] else []


def test_every_conversion_links():
    cases = [(op, a, b) for a in NUMBERS for b in NUMBERS for op in conversions(a, b)]
    source = "".join(
        f"define void @{op}_{a}_{b}(ptr %from, ptr %to) {{\n%x = load {a}, ptr %from\n"
        f"%y = {op} {a} %x to {b}\nstore {b} %y, ptr %to\nret void }}\n"
        for op, a, b in cases
    )
    assert len(kw.compile(source, target="-mcpu=x86-64-v2")) == len(cases)
    kw.export(source, "liball.so", target="-mcpu=x86-64-v2")
    run("cc", "-xc", "-", "-xnone", "-Wl,--no-as-needed", "./liball.so", input="int main() {}")


@pytest.mark.parametrize(
    ("wide", "narrow", "digits", "least"),
    [("x86_fp80", "bfloat", 8, -126), ("fp128", "bfloat", 8, -126), ("fp128", "half", 11, -14)],
)
def test_wide_floats_are_rounded_once(wide, narrow, digits, least):
    """Each value is a tie, or misses one by less than a double can tell."""
    module = kw.compile(
        f"""define i16 @f(double %a, double %b) {{
        %x = fpext double %a to {wide}
        %y = fpext double %b to {wide}
        %sum = fadd {wide} %x, %y
        %narrow = fptrunc {wide} %sum to {narrow}
        %bits = bitcast {narrow} %narrow to i16
        ret i16 %bits }}"""
    )

    def convert(a, b):
        bits = np.uint16(module.f(a, b) & 0xFFFF)
        return float(bits.view("f2") if narrow == "half" else (np.uint32(bits) << 16).view("f4"))

    for power in (least - 3, least, 0, 9):
        unit = Fraction(2) ** (max(power, least) - digits + 1)
        for steps in (0.5, 1.5, 2.5):
            for sign, nudge in [(s, n) for s in (1, -1) for n in (0, 1, -1)]:
                a, b = sign * (2.0**power + steps * float(unit)), nudge * 2.0 ** (power - 62)
                assert convert(a, b) == round((Fraction(a) + Fraction(b)) / unit) * unit
    assert [convert(x, 0.0) for x in (0.0, 1e-300, 1e300, -np.inf)] == [0, 0, np.inf, -np.inf]
    assert np.isnan(convert(np.nan, 0.0))


@pytest.mark.parametrize(
    ("prefix", "names"),
    [
        ("net", "kw_check kw_check_ kw_call KW_FORMAT KW_FEATURES f32_1d a.b a-b a_b_0 a_b_1"),
        ("net", "kw_export_entries kw_export_manifest kw_export_call net_kw_call */"),
        ("static", "assert cast"),
        ("int64", "t"),
        ("aligned", "alloc"),
    ],
)
def test_exported_names_never_clash(prefix, names):
    names = names.split()
    source = "".join(
        f'func.func @"{name}"(%a: memref<?xf32>) -> i32 {{\n'
        f"%n = arith.constant {number} : i32\nreturn %n : i32 }}\n"
        for number, name in enumerate(names)
    )
    kw.export(source, f"lib{prefix}.so")
    functions = re.findall(r"inline const char \*(\w+)\(", Path(f"lib{prefix}.h").read_text())
    calls = "".join(f'if ({f}(a, &n)) return 1;\nprintf("%d ", n);\n' for f in functions)
    Path("main.c").write_text(
        f'#include <stdio.h>\n#include <stdlib.h>\n#include "lib{prefix}.h"\n'
        f"int main(void) {{ static {prefix}_f32_1d a; int32_t n;\n{calls}}}"
    )
    run("c++", "-std=c++20", "-Wall", "-Werror", "-fsyntax-only", "-xc++", "main.c")
    run("cc", "-Wall", "-Werror", "main.c", f"./lib{prefix}.so", "-o", "main")
    assert sorted(map(int, run("./main").stdout.split())) == list(range(len(names)))
