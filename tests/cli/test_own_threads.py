"""Threads that a kernel starts, itself or through OpenMP: their failures, and unloading."""

import gc
import signal
import sys
import time
from pathlib import Path

import kernwright
import numpy as np
import pytest
from conftest import INPUTS, run
from conftest import kernwright as command
from kernwright.errors import FaultError

TERM = "1000 / (i - pole)"
LOOP = "for (int i = 0; i < 40; i++)"
REGIONS = {
    "reduction": f"""
        #pragma omp parallel for reduction(+: sum) num_threads(4)
        {LOOP} sum += {TERM};""",
    "barriers": f"""
        #pragma omp parallel num_threads(3)
        {{
            #pragma omp for
            {LOOP} terms[i] = i < 20 ? {TERM} : 0;
            #pragma omp single
            {LOOP} terms[i] += i / 10 == 2 ? {TERM} : 0;
            #pragma omp for reduction(+: sum)
            {LOOP} sum += i < 30 ? terms[i] : {TERM};
        }}""",
    "critical": f"""
        #pragma omp parallel for num_threads(3)
        {LOOP} {{
            #pragma omp critical
            sum += {TERM};
        }}""",
    "tasks": f"""
        #pragma omp parallel num_threads(3)
        #pragma omp single
        {{
            int *places[20];
            for (int i = 0; i < 20; i++) {{
                #pragma omp task shared(terms, places)
                *(places[i] = &terms[i]) = {TERM};
            }}
            #pragma omp taskwait
            for (int i = 0; i < 20; i++) sum += *places[i];
            #pragma omp taskloop shared(terms)
            for (int i = 20; i < 30; i++) terms[i] = {TERM};
            for (int i = 30; i < 40; i++) {{
                #pragma omp task shared(terms)
                terms[i] = {TERM};
            }}
        }}
        for (int i = 20; i < 40; i++) sum += terms[i];""",
    "locks": f"""
        void omp_init_lock(void *), omp_set_lock(void *), omp_unset_lock(void *), *one, *other;
        omp_init_lock(&one), omp_init_lock(&other);
        #pragma omp parallel for num_threads(3)
        {LOOP} {{
            omp_set_lock(&one), omp_set_lock(&other), omp_unset_lock(&one);
            sum += {TERM};
            omp_unset_lock(&other);
        }}""",
    "dynamic schedules": f"""
        #pragma omp parallel num_threads(3)
        {{
            for (int first = 0; first < 30; first += 3) {{
                #pragma omp for schedule(dynamic) nowait
                for (int i = first; i < first + 3; i++) terms[i] = {TERM};
            }}
            #pragma omp for schedule(guided) reduction(+: sum)
            for (long i = 30; i < 40; i++) sum += {TERM};
        }}
        for (int i = 0; i < 30; i++) sum += terms[i];""",
    "tasks that run at once": f"""
        #pragma omp parallel num_threads(3)
        #pragma omp single
        {LOOP} {{
            #pragma omp task shared(terms) if(i % 2)
            terms[i] = {TERM};
        }}
        {LOOP} sum += terms[i];""",
    "nested": f"""
        #pragma omp parallel for num_threads(2)
        for (int half = 0; half < 40; half += 20) {{
            #pragma omp parallel for num_threads(2)
            for (int i = half; i < half + 20; i++) terms[i] = {TERM};
        }}
        {LOOP} sum += terms[i];""",
}
MLIR_REGION = """
func.func @main(%x: i32, %on: i1) {
  %zero = arith.constant 0 : i32
  omp.parallel if(%on) {
    %fine = arith.cmpi ne, %x, %zero : i32
    cf.assert %fine, "x is zero"
    omp.terminator
  }
  return
}"""
EXPECTED = sum(1000 // (i + 1) for i in range(40))


def ir_of(source, *flags):
    run("clang-22", "-g", "-O1", "-S", "-emit-llvm", *flags, source, "-o", "kernel.ll")
    return Path("kernel.ll")


def region(body):
    text = f"int f(int pole) {{\nint sum = 0, terms[40];\n{body}\nreturn sum;\n}}"
    Path("region.c").write_text(text)
    return ir_of("region.c", "-fopenmp")


def check_every_pole(function):
    for pole in range(40):
        with pytest.raises(FaultError, match=r"\.c:\d+:\d+: .*division by zero"):
            function(pole)
        assert function(-1) == EXPECTED


def is_mapped(address):
    lines = Path("/proc/self/maps").read_text().splitlines()
    ranges = [line.split()[0].split("-") for line in lines if line.split()[1] == "r-xp"]
    return any(int(low, 16) <= address < int(high, 16) for low, high in ranges)


def test_a_failure_on_a_thread_is_the_calls():
    check_every_pole(kernwright.compile(ir_of(INPUTS / "own_threads.c")).joined)


def test_a_call_that_fails_outlasts_its_threads():
    mark = np.zeros(1, np.int32)
    with pytest.raises(FaultError):
        kernwright.compile(ir_of(INPUTS / "own_threads.c"), level=0).parent_fails(mark, 0)
    assert mark[0] == 1


@pytest.mark.parametrize("name", REGIONS)
def test_a_failure_in_a_region_is_the_calls(name):
    check_every_pole(kernwright.compile(region(REGIONS[name])).f)


@pytest.mark.parametrize("parallel", [False, True])
def test_a_failure_in_mlirs_region_is_the_calls(parallel):
    main = kernwright.compile(MLIR_REGION).main
    with pytest.raises(FaultError, match="x is zero"):
        main(0, parallel)
    main(1, parallel)


def test_exports_return_those_failures_too():
    command("export", region(REGIONS["barriers"]), "-o", "libk.so")
    program = """#include "libk.h"
    #include <stdio.h>
    int main(void) { int32_t sum; puts(k_f(35, &sum)); k_f(-1, &sum); printf("%d", sum); }"""
    run("gcc", "-xc", "-", "-xnone", "./libk.so", input=program)
    failure, answer = run("./a.out").stdout.splitlines()
    assert "division by zero" in failure and int(answer) == EXPECTED


def test_a_failure_that_leaves_others_waiting_is_reported_and_aborts():
    ordered = f"""
        #pragma omp parallel for ordered
        {LOOP} {{
            #pragma omp ordered
            sum += {TERM};
        }}"""
    script = f"import kernwright, pathlib as p; f = kernwright.compile(p.Path('{region(ordered)}'))"
    script += f".f; assert f(-1) == {EXPECTED}; f(0)"
    done = run(sys.executable, "-c", script, status=-signal.SIGABRT)
    assert "error: integer division by zero" in done.stderr


def test_modules_that_used_threads_are_unloaded():
    for make, entry, arguments in (
        (lambda: ir_of(INPUTS / "own_threads.c"), "joined", [-1]),
        (lambda: region(REGIONS["reduction"]), "f", [-1]),
        (lambda: INPUTS / "async.mlir", "sum", [40, -1]),
    ):
        function = getattr(kernwright.compile(make()), entry)
        address = function.address
        assert function(*arguments) == EXPECTED and is_mapped(address)
        del function
        gc.collect()
        assert not is_mapped(address)


def test_a_module_stays_until_its_last_thread_ends():
    other = "func.func @main() { return }"
    linger = kernwright.compile(ir_of(INPUTS / "own_threads.c")).linger
    address, flag = linger.address, np.zeros(1, np.int32)
    linger(flag)
    del linger
    gc.collect()
    assert is_mapped(address)
    flag[0] = 1
    for _ in range(6000):
        kernwright.compile(other)
        gc.collect()
        if not is_mapped(address):
            break
        time.sleep(0.01)
    assert flag[0] == 0 and not is_mapped(address)


def test_an_openmp_library_that_is_already_loaded_is_the_one_used():
    theirs = "int omp_get_max_threads(void) { return 1234; }"
    run("gcc", "-shared", "-xc", "-", "-Wl,-soname,libiomp5.so", "-o", "theirs.so", input=theirs)
    kernel = region("int omp_get_max_threads(void); sum = omp_get_max_threads();")
    script = "import ctypes, kernwright, pathlib; ctypes.CDLL('./theirs.so');"
    script += f"print(kernwright.compile(pathlib.Path('{kernel}')).f(0))"
    assert run(sys.executable, "-c", script).stdout == "1234\n"
