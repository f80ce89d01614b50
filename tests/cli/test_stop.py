"""Stopping a kernel that would never end: by a timeout, and by Ctrl-C."""

import ctypes
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernwright
import numpy as np
import pytest
from conftest import INPUTS, run
from conftest import kernwright as command
from kernwright.errors import FaultError, StoppedError, UsageError

ENDLESS = 1 << 60
MLIR = INPUTS / "endless.mlir"


def compile_c(source, *flags):
    run("clang-22", "-g", "-O1", "-S", "-emit-llvm", *flags, source, "-o", "kernel.ll")
    return kernwright.compile(Path("kernel.ll"))


def allocated_bytes():
    class Info(ctypes.Structure):
        _fields_ = [("fields", ctypes.c_size_t * 10)]

    kernwright.compile("func.func @f() { return }")  # whose unloading frees the spare blocks
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Info
    fields = mallinfo2().fields
    return fields[4] + fields[7]


def stop_often(function, times=8):
    """Stops it at different points, checks that it still works, and gives the last error."""
    for attempt in range(times):
        with pytest.raises(StoppedError, match="stopped at its timeout") as caught:
            function(ENDLESS, timeout=0.003 * (attempt + 1))
        assert function(5) == 5
    return caught.value


def check_no_leak(function):
    stop_often(function, 2)
    before = allocated_bytes()
    stop_often(function)
    assert allocated_bytes() - before < 200_000


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("name", ["while_loop", "branches", "affine_loop", "recursion"])
def test_a_loop_is_stopped_at_one_of_its_lines(name, level):
    function = kernwright.compile(MLIR, entries=name, level=level)[name]
    with pytest.raises(StoppedError) as caught:
        function(ENDLESS, timeout=0.1)
    lines = MLIR.read_text().splitlines()[: caught.value.line]
    heading = [line for line in lines if line.startswith("func.func")][-1]
    assert ("@leaves" if name == "recursion" else f"@{name}") in heading
    assert function(5) == 5


IDLE_LOOPS = {
    "empty": "scf.while : () -> () { scf.condition(%true) } do { scf.yield }",
    "unused": """scf.while (%i = %n) : (i64) -> i64 {
        %more = arith.cmpi sge, %i, %n : i64
        scf.condition(%more) %i : i64
    } do { ^next(%i: i64): scf.yield %i : i64 }""",
    "blocks": "cf.br ^a\n^a: cf.br ^b\n^b: cf.cond_br %true, ^a, ^end\n^end:",
}


@pytest.mark.parametrize("name", IDLE_LOOPS)
def test_an_endless_loop_is_not_dead_code(name):
    module = kernwright.compile(f"""
    func.func @f(%n: i64, %t: tensor<4xf32>) -> tensor<4xf32> {{
        %true = arith.constant true
        {IDLE_LOOPS[name]}
        %twice = arith.addf %t, %t : tensor<4xf32>
        return %twice : tensor<4xf32>
    }}""")
    with pytest.raises(StoppedError):
        module.f(1, np.ones(4, np.float32), timeout=0.01)


@pytest.mark.parametrize(
    ("name", "threads"), [("copies", 1), ("matmuls", 1), ("matmuls", 4), ("tasks", 2)]
)
def test_buffers_are_freed_and_the_pool_lives_on(name, threads):
    check_no_leak(kernwright.compile(MLIR, entries=name, threads=threads)[name])


@pytest.mark.parametrize("name", ["spins", "sleeps", "allocates", "deadlocks", "threads"])
def test_llvm_ir_is_stopped(name):
    stop_often(compile_c(INPUTS / "endless.c")[name], 4)


FOR_EVER = "for (volatile long i = 0; i < n; i++)"
REGIONS = {
    "loop": f"{FOR_EVER};",
    "barriers": f"{FOR_EVER} {{\n#pragma omp barrier\n}}",
    "reductions": f"""{FOR_EVER} {{
        #pragma omp for reduction(+: sum)
        for (int j = 0; j < 8; j++) sum += j;
    }}""",
    "critical": f"#pragma omp critical\n{FOR_EVER};",
    "one task": f"#pragma omp task\n{FOR_EVER};",
    "many tasks": f"""{FOR_EVER} {{
        long local = 0;
        #pragma omp taskgroup
        #pragma omp task shared(local)
        {{
            #pragma omp task shared(local)
            local = n;
        }}
        if (local != n) __builtin_trap();
    }}""",
}


@pytest.mark.parametrize("name", REGIONS)
def test_openmp_is_stopped(name):
    region = f"#pragma omp parallel num_threads(3)\n{{\n{REGIONS[name]}\n}}"
    Path("k.c").write_text(f"long f(long n) {{\nlong sum = 0;\n{region}\nreturn n;\n}}")
    stop_often(compile_c("k.c", "-fopenmp").f)


def test_a_library_that_calls_back_finishes_its_work():
    check_no_leak(compile_c(INPUTS / "endless.c").sorts)


def test_exceptions_in_flight_are_left_to_land():
    Path("k.cpp").write_text("""extern "C" long f(long n) {
        while (n > 1000) try { throw n; } catch (long) {}
        return n;
    }""")
    stop_often(compile_c("k.cpp").f, 2)


def test_only_the_call_that_ran_out_of_time_is_stopped():
    function = kernwright.compile(MLIR, entries="affine_loop").affine_loop
    with ThreadPoolExecutor() as pool:
        finite = pool.submit(function, 100_000_000)
        endless = [pool.submit(stop_often, function, 3) for _ in range(3)]
        assert finite.result() == 100_000_000
        assert all(isinstance(each.result(), TimeoutError) for each in endless)


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_timeout_must_be_above_zero(timeout):
    with pytest.raises(UsageError, match="not a number of seconds"):
        kernwright.compile(MLIR, entries="branches").branches(1, timeout=timeout)


def test_a_failed_call_stops_the_threads_that_would_wait_for_ever():
    meeting = compile_c(INPUTS / "own_threads.c").meeting
    thread_fails = compile_c(INPUTS / "endless.c").thread_fails
    with ThreadPoolExecutor() as pool:
        for each in [pool.submit(meeting, 0), pool.submit(thread_fails, 0)]:
            with pytest.raises(FaultError, match="division by zero"):
                each.result()
    assert thread_fails(5) == 5


def test_the_command_line_has_a_timeout():
    flags = ["-e", "while_loop", "--timeout", "0.05", "--in"]
    for verb in "run", "bench":
        done = command(verb, MLIR, *flags, ENDLESS, status=1)
        assert re.match(r".*endless.mlir:\d+:\d+: error: .* timeout of 0.05 s\n$", done.stderr)
    assert command("run", MLIR, "-e", "while_loop", "--timeout", 100, "--in", 5).stdout == "5\n"


def test_the_command_ends_even_if_a_library_never_returns():
    Path("k.c").write_text('#include <stdio.h>\nint main() { puts("asking"); return getchar(); }')
    run("clang-22", "-S", "-emit-llvm", "k.c")
    never_written, other_end = os.pipe()
    done = command("run", "k.ll", "--timeout", 0.05, stdin=never_written, status=1)
    os.close(never_written), os.close(other_end)
    assert done.stdout == "asking\n" and "timeout of 0.05 s" in done.stderr


def test_a_modules_timeout_limits_each_call():
    function = kernwright.compile(MLIR, entries="branches", timeout=0.05).branches
    for keywords in {}, {"timeout": 1000}:
        with pytest.raises(StoppedError, match=r"0\.05 s"):
            function(ENDLESS, **keywords)


def script(body):
    """Runs Python in which `interrupt()` has Ctrl-C pressed once a kernel has begun."""
    prelude = f"""if True:
        import ctypes, os, pathlib, signal, threading, time, kernwright
        module = kernwright.compile(pathlib.Path({str(MLIR)!r}), threads=2)
        def interrupt():
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        def expect(kind, function, *arguments, **keywords):
            try:
                function(*arguments, **keywords)
            except kind:
                return
            raise AssertionError("it returned")
        """
    run(sys.executable, "-c", prelude + body, timeout=30)


def test_ctrl_c_raises_keyboard_interrupt():
    script(f"""
        for function in module.while_loop, module.copies, module.matmuls:
            interrupt()
            expect(KeyboardInterrupt, function, {ENDLESS})
            assert function(5) == 5
            signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does
        interrupt()
        expect(KeyboardInterrupt, lambda: kernwright.bench(module.branches, 5, seconds=1000))
        interrupt()
        expect(KeyboardInterrupt, time.sleep, 100)
        assert module.affine_loop(50_000_000) == 50_000_000
    """)


def test_being_ready_for_ctrl_c_takes_no_thread():
    script("""
        assert module.branches(5) == 5
        assert len(os.listdir("/proc/self/task")) == 1
    """)


def test_ctrl_c_is_not_lost_in_a_callback():
    script("""
        nap = ctypes.CFUNCTYPE(None)(lambda: time.sleep(0.01))
        source = "declare void @nap()\\ndefine void @f() { br label %a\\n"
        source += "a: call void @nap()\\nbr label %a }"
        function = kernwright.compile(source, symbols={"nap": nap}).f
        interrupt()
        expect(KeyboardInterrupt, function)
    """)


def test_the_programs_own_handler_decides():
    script(f"""
        seen = []
        def handler(*_):
            seen.append(module.branches(1))
            if len(seen) < 2:
                interrupt()
            else:
                raise EOFError
        signal.signal(signal.SIGINT, handler)
        interrupt()
        expect(EOFError, module.while_loop, {ENDLESS})
        assert seen == [1, 1]
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        interrupt()
        expect(TimeoutError, module.while_loop, {ENDLESS}, timeout=0.4)
    """)


def test_the_hosts_signals_masks_and_children_are_no_obstacle():
    script(f"""
        seen = []
        def with_all_blocked():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            expect(TimeoutError, module.matmuls, {ENDLESS}, timeout=0.02)
            assert signal.SIGURG in signal.pthread_sigmask(signal.SIG_BLOCK, [])
        from concurrent.futures import ThreadPoolExecutor
        for _ in range(2):
            signal.signal(signal.SIGURG, lambda *_: seen.append(1))
            ThreadPoolExecutor().submit(with_all_blocked).result()
        assert not seen
        signal.raise_signal(signal.SIGURG)
        assert seen
        if os.fork() == 0:
            expect(TimeoutError, module.matmuls, {ENDLESS}, timeout=0.02)
            interrupt()
            expect(KeyboardInterrupt, module.while_loop, {ENDLESS})
            os._exit(0)
        assert os.wait()[1] == 0
    """)
