"""`kernwright profile`, and reports of crashes."""

import json
import re
from pathlib import Path

import pytest
from conftest import INPUTS, ROOT, kernwright, run

FAULTS = INPUTS / "faults.mlir"
SPIN = [INPUTS / "spin.mlir", "--in", "100000", "--in", "3"]


def profile(*arguments, samples=100):
    """Samples come by CPU time, so on a busy machine it takes longer to get enough of them."""
    for seconds in (0.1, 0.5, 3, 15):
        taken = json.loads(kernwright("profile", *arguments, "--json", "--seconds", seconds).stdout)
        if taken["samples"] >= samples:
            return taken
    pytest.fail(f"too few samples: {taken}")


def test_lines_instructions_and_stacks():
    taken = profile(*SPIN, "--instructions=3")
    shares = [line["share"] for line in taken["lines"]]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) + taken["unplaced_share"] == pytest.approx(1)
    assert sum(line["share"] for line in taken["lines"] if line["line"] in (4, 5)) > 0.9
    assert (taken["lines"][0]["file"], taken["lines"][0]["function"]) == (str(SPIN[0]), "leaf")
    assert any("div" in instruction["text"] for instruction in taken["instructions"])

    text = kernwright("profile", *SPIN, "--seconds=0.3").stdout
    assert re.search(r"\d% +5      %b = arith.divf", text)
    folded = kernwright("profile", *SPIN, "--seconds=0.3", "--folded").stdout
    assert re.match(r"spin \(.*:16\);middle \(.*:11\);leaf \(.*:[45]\) \d+\n", folded)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples").glob("*.mlir")), ids=lambda path: path.stem
)
def test_the_examples_keep_their_lines(path):
    signature = re.search(r"func\.func @\w+\((.*?)\)", path.read_text(), re.DOTALL)[1]
    shapes = re.findall(r"<([\d?x]+)x", signature)
    taken = profile(
        path, *(f"--in=random:{shape.replace('?', '512')}" for shape in shapes), samples=150
    )
    assert sum(line["share"] for line in taken["lines"] if line["file"] == str(path)) >= 0.95


def test_every_thread_is_sampled_in_proportion():
    Path("p.c").write_text("""#include <pthread.h>
    #define SPIN(n) volatile float x = 3; for (long i = 0; i < n; i++) x = 7 / x + 1; return 0;
    void *third(void *unused) { SPIN(20000000) }
    void *rest(void *unused) { SPIN(40000000) }
    int main(void) {
      pthread_t a, b;
      pthread_create(&a, 0, third, 0), pthread_create(&b, 0, rest, 0);
      return pthread_join(a, 0) + pthread_join(b, 0);
    }""")
    run("clang-22", "-O1", "-g", "-S", "-emit-llvm", "p.c")
    taken = profile("p.ll", samples=50)
    assert taken["threads"] >= 2
    assert [(line["file"], line["line"]) for line in taken["lines"][:2]] == [("p.c", 4), ("p.c", 3)]
    assert taken["lines"][0]["share"] == pytest.approx(2 / 3, abs=0.12)


def test_time_in_a_library_counts_for_the_calling_line():
    Path("k.mlir").write_text("""func.func private @tgamma(f64) -> f64
    func.func @k(%x: f64) -> f64 {
      %y = call @tgamma(%x) : (f64) -> f64
      %z = arith.addf %y, %x : f64
      return %z : f64
    }""")
    hottest = profile("k.mlir", "--in=77.7")["lines"][0]
    assert (hottest["line"], hottest["share"] > 0.7) == (3, True)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_crash_is_reported_with_its_line_and_callers(level):
    command = ["run", FAULTS, level, "-e", "stray", "--in", "random:4", "--in", 2**40]
    done = kernwright(*command, "--unchecked", status=1)
    assert done.stdout == f"{2**40}\n"
    assert done.stderr.startswith(f"{FAULTS}:2:8: error: segmentation fault at address 0x")
    assert re.search(r"#0 @inner at .*:2:8.*\n  #1 @stray at .*:7:8\n", done.stderr)
    checked = kernwright(*command, status=1).stderr
    assert re.search(rf":2:8: error: index {2**40} is out of bounds for .* of size 4", checked)


def test_stack_overflow_and_abort():
    overflow = kernwright("run", FAULTS, "-e", "deep", "--in", "0", status=1).stderr
    assert re.search(r"faults.mlir:1\d:\d+: error: stack overflow", overflow)
    assert len(overflow.splitlines()) < 10
    aborted = kernwright("run", FAULTS, "-e", "quits", status=1).stderr
    assert re.search(r":19:3: error: abort\n.*abort in libc.*@quits", aborted, re.DOTALL)


def test_a_jump_to_nowhere_names_the_call():
    source = "define void @f(ptr %p) {\n  call void %p()\n  call void %p()\n  ret void\n}"
    done = kernwright("run", "--in", "null", input=source, status=1)
    assert done.stderr.startswith("<stdin>:2:3: error: segmentation fault at address 0x0")


def test_stack_overflow_on_a_kernels_own_thread():
    Path("p.c").write_text("""#include <pthread.h>
    void *deep(void *p) { return (char *)deep(&p) + 1; }
    int main(void) { pthread_t t; pthread_create(&t, 0, deep, 0); return pthread_join(t, 0); }""")
    run("clang-22", "-g", "-w", "-S", "-emit-llvm", "p.c")
    assert re.match(r"p.c:2:\d+: error: stack overflow", kernwright("run", "p.ll", status=1).stderr)


def test_a_kernel_that_exits_is_not_measured_in_silence():
    source = "declare void @exit(i32)\ndefine void @f() {\n call void @exit(i32 0)\n ret void\n}"
    assert "called exit" in kernwright("profile", input=source, status=1).stderr


@pytest.mark.parametrize(("size", "start", "threads"), [(10, 0, 1), (100000, 0, 1), (10, 2**50, 4)])
def test_a_runaway_write_is_reported_once(size, start, threads):
    """Several threads start outside all memory, or one could wreck another before either faults."""
    source = """func.func @f(%m: memref<?xf32>, %n: index, %start: index) {
      %all = memref.reinterpret_cast %m to offset: [%start], sizes: [%n], strides: [1]
          : memref<?xf32> to !view
      linalg.exp ins(%all : !view) outs(%all : !view)
      return
    }""".replace("!view", "memref<?xf32, strided<[1], offset: ?>>")
    flags = [f"--in=random:{size}", f"--in={2**36}", f"--in={start}", f"--threads={threads}"]
    kernwright("run", "--in=random:1", "--in=1", "--in=0", input=source)
    report = kernwright("run", "--unchecked", *flags, input=source, status=1).stderr
    assert re.match(r"<stdin>:4:\d+: error: segmentation fault", report)
    assert report.count("error:") == 1
