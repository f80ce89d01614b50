"""`kernwright explain`: the user's own line, what objects hide, and advice that must hold."""

import re
from pathlib import Path

import pytest
from conftest import INPUTS, kernwright, run
from explaining import explain, on_x86, predict

pytestmark = on_x86

TOTAL = """float total(const float *a, long n) {
    float sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[i];
    return sum;
}
"""
LIBRARY = ["-shared", "-fPIC"]


def build(source, *flags, compiler="gcc", output="a.out"):
    Path("a.c").write_text(source)
    run(compiler, "-O2", "-g", *flags, "a.c", "-o", output)
    return Path(output)


@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_a_loop_of_the_standard_library_is_at_the_users_line(compiler):
    source = INPUTS / "programs/sums.cpp"
    run(compiler, "-O2", "-g", "-c", source, "-o", "sums.o")
    loop = predict(Path("sums.o"), "-e", "stats::total")[0]
    assert (Path(loop["file"]).name, loop["line"]) == ("sums.cpp", 6)
    assert loop["function"].startswith("stats::total(std::vector<double")
    assert [Path(frame["file"]).name for frame in loop["inlining"]] == ["stl_numeric.h", "sums.cpp"]
    text = kernwright("explain", "sums.o", "--no-run").stdout
    assert re.search(r"Inlined accumulate \(stl_numeric.h:\d+\) into total \(sums.cpp:6\)", text)


@pytest.mark.parametrize(
    ("symbol", "plain", "asked"),
    [
        ("_ZN4demo5inner3sum17h0123456789abcdefE", "demo::inner::sum", "inner::sum"),
        ("_RNvNtCs1234_4demo5inner3sum", "demo::inner::sum", "sum"),
        (
            "_ZN50_$LT$demo..Grid$u20$as$u20$core..ops..Add$LT$$GT$$GT$3add17h0123456789abcdefE",
            "<demo::Grid as core::ops::Add<>>::add",
            "add",
        ),
    ],
)
def test_rust_is_demangled(symbol, plain, asked):
    symbol = symbol.replace("_ZN50", f"_ZN{len(symbol) - len('_ZN503add17h0123456789abcdefE')}")
    source = f'float total(const float *, long) __asm__("{symbol}");\n{TOTAL}'
    assert predict(build(source, "-c"), "-e", asked)[0]["function"] == plain


def test_rusts_library_is_not_the_users():
    header = "/rustc/0123/library/core/src/iter.rs"
    source = f'#line 9 "{header}"\nstatic inline {TOTAL}#line 40 "main.rs"\n'
    source += "float outer(const float *a, long n) { return total(a, n); }\n"
    loop = predict(build(source, "-c"))[0]
    assert (loop["file"], loop["line"], loop["inlining"][0]["file"]) == ("main.rs", 40, header)


@pytest.mark.parametrize("way", ["link", "link without an ID", "build ID"])
def test_a_separate_debug_file(way):
    source = f"static __attribute__((noipa)) {TOTAL} float f(float *a) {{ return total(a, 9); }}"
    identity = "-Wl,--build-id=" + ("none" if "without" in way else "sha1")
    build(source, *LIBRARY, identity, output="a.so")
    debug, flags = Path(".debug/a.debug"), []
    if way == "build ID":
        digits = re.search(r"Build ID: (\w+)", run("readelf", "-n", "a.so").stdout)[1]
        debug, flags = Path(f"d/.build-id/{digits[:2]}/{digits[2:]}.debug"), ["--debug-folder=d"]
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", "a.so", debug)
    run("objcopy", "--strip-all", *([] if flags else [f"--add-gnu-debuglink={debug}"]), "a.so")
    loop = predict(Path("a.so"), "-e", "total", *flags)[0]
    assert (loop["file"], loop["line"]) == ("a.c", 3)

    build("\n" + source, *LIBRARY, identity, output="other.so")
    run("objcopy", "--only-keep-debug", "other.so", debug)
    assert predict(Path("a.so"), *flags)[0]["line"] == 0


@pytest.mark.parametrize("kind", ["rc", "rcT"])
def test_an_archive(kind):
    build("int one(void) { return 1; }", "-c", output="one.o")
    build("int data = 1;", "-c", output="data.o")
    build(TOTAL, "-c", output="total.o")
    run("ar", kind, "lib.a", "one.o", "data.o", "total.o")
    (loop,) = predict(Path("lib.a"))
    assert (loop["function"], loop["line"], loop["object"]) == ("total", 3, "lib.a(total.o)")
    assert predict(Path("lib.a"), "-e", "one")[0]["kind"] == "straight"
    assert "no member" in kernwright("explain", "lib.a", "-e", "two", status=1).stderr


CASES = "".join(
    f"case {i}: x = x * {i + 3} ^ p[{i}]; {'break;' * (i % 3 > 0)}\n" for i in range(12)
)
SWITCH = f"""long run(const unsigned char *p, long x) {{
    for (;;) switch (*p++) {{ {CASES} case 12: return x; default: __builtin_unreachable(); }}
}}
int main(void) {{}}"""


@pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
@pytest.mark.parametrize(
    "flags", [["-c", "-fPIC"], ["-c", "-fno-pic"], LIBRARY, ["-no-pie", "-fno-pic"]]
)
def test_jump_tables_are_followed(compiler, flags):
    """The longest way round starts at a case that another falls into, and has two products."""
    loops = predict(build(SWITCH, *flags, compiler=compiler), "-e", "run")
    assert {loop["kind"] for loop in loops} <= {"innermost", "outer"}
    assert any(item["text"].startswith("jmpq *") for loop in loops for item in loop["instructions"])


def test_a_table_whose_cases_stand_before_its_jump():
    source = """f: lea table(%rip), %rdx
    jmp next
first: imul %rax, %rax
    jmp next
last: ret
next: movzbl (%rdi), %ecx
    movslq (%rdx,%rcx,4), %rcx
    add %rdx, %rcx
    jmp *%rcx
.section .rodata
table: .long first - table, last - table
"""
    (loop,) = predict(source)
    assert loop["kind"] == "innermost"
    assert "imulq %rax, %rax" in [item["text"] for item in loop["instructions"]]


CLONES = f"""__attribute__((target_clones("default", "sse4.2", "fma4"))) {TOTAL}
float caller(const float *a) {{ return total(a, 99) + 1; }}
int main(void) {{}}"""


@pytest.mark.parametrize("flags", [LIBRARY, ["-pie", "-fPIE"], ["-no-pie"]])
def test_an_ifunc_is_the_variant_that_runs_here(flags):
    binary = build(CLONES, *flags)
    for name in ("total", "caller"):
        assert {loop["function"] for loop in predict(binary, "-e", name)} == {"total.sse4_2"}


def test_the_c_librarys_ifunc_is_the_one_that_gdb_sees():
    program = build("#include <string.h>\nvoid *(*f)() = (void *(*)())memchr; int main() {}")
    script = ["-ex=break main", "-ex=run", "-ex=output/x (long)f", "-ex=info proc mappings"]
    said = run("gdb", "-batch", "-nx", *script, program).stdout
    address = int(re.search(r"^(0x[0-9a-f]+)", said, re.MULTILINE)[1], 16)
    base, library = re.search(r"(0x\w+) .* (/\S*libc\.so\S*)", said).groups()
    by_address = predict(Path(library), "-e", hex(address - int(base, 16)))
    assert predict(Path(library), "-e", "memchr") == by_address


def test_a_resolver_can_do_no_harm():
    source = f"""#include <fcntl.h>
    static {TOTAL} static void *pick(void) {{ creat("made", 0600); return total; }}
    float sum(const float *, long) __attribute__((ifunc("pick")));"""
    predict(build(source, *LIBRARY), "-e", "sum")
    assert not Path("made").exists()


def test_an_address_picks_its_function():
    library = build(TOTAL + TOTAL.replace("total", "other").replace("+=", "*="), *LIBRARY)
    start = int(re.search(r"(\w+) T other", run("nm", library).stdout)[1], 16)
    assert [loop["function"] for loop in predict(library, "-e", hex(start + 5))] == ["other"]
    assert "no function holds" in kernwright("explain", library, "-e", "0x1", status=1).stderr


def test_copies_of_a_loop_are_one():
    source = """void f(float *a, long n) {
        #pragma GCC unroll 4
        for (int row = 0; row < 4; row++)
            for (long i = 0; i < n; i++)
                a[row * n + i] = a[row * n + i] * 3 + 1;
    }"""
    (loop,) = predict(build(source, "-c"))
    assert (loop["line"], loop["copies"]) == (4, 4)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("x += a[i]", "reduction"),
        ("x += a[i] * b[i]", "reduction"),
        ("x *= a[i]", "reduction"),
        ("x -= a[i]", "reduction"),
        ("x = a[i] - x", "recurrence"),
        ("x = x * b[i] + a[i]", "recurrence"),
        ("b[i] = x += a[i]", "recurrence"),
        ("x = x * x", "recurrence"),
    ],
)
@pytest.mark.parametrize("features", [[], ["-mfma"]])
def test_a_recurrence_is_no_reduction(body, kind, features):
    loop = f"for (long i = 0; i < n; i++) {body};"
    source = f"float f(float *a, float *restrict b, long n, float x) {{ {loop} return x; }}"
    gain = predict(build(source, "-c", *features), "-mcpu=skylake")[0]["gain"]
    assert f"This is a {kind}" in gain
    assert ("fast math" in gain) == (kind == "reduction")


@pytest.mark.parametrize("flags", [["-c"], ["-S"], ["-c", "-g0", "-O3"]])
def test_a_flag_that_is_on_is_not_advised(flags):
    output = "a.s" if "-S" in flags else "a.o"
    gain = predict(build(TOTAL, "-ffast-math", *flags, output=output), "-mcpu=skylake")[0]["gain"]
    assert "reduction" in gain and "fast math" not in gain


def test_a_c_main_gets_its_words():
    source = """volatile int cell;
    int main(int count, char **words) {
        for (int i = 0; i < 1000 * count + *words[count - 1]; i++)
            cell = i;
    }"""
    build(source, "-S", "-emit-llvm", "-fno-unroll-loops", compiler="clang-22", output="a.ll")
    report = explain(Path("a.ll"), "--seconds=0.05", "--", "x", "A")
    assert report["loops"][0]["iterations"] == 3000 + ord("A")
