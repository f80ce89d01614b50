"""Debuggers and profilers see kernels, both freshly compiled and from the cache.

gdb and perf are the real ones. VTune and OProfile are the stand-ins of inputs/collectors.c; set
INTEL_HEADER to the path of Intel's jitprofiling.h to build them from its declarations.
"""

import json
import os
import re
from pathlib import Path

import pytest
from conftest import BUILD, INPUTS, LLVM, ROOT, kernwright, run

SPIN = INPUTS / "spin.mlir"
RUN = [BUILD / "bin/kernwright", "run"]
BRIEFLY = [SPIN, "--in", "10", "--in", "3"]
AT_LENGTH = [SPIN, "--in", "15000000", "--in", "3"]


def gdb(commands, *program):
    script = [word for command in commands for word in ("-ex", command)]
    done = run(
        "gdb",
        "-nx",
        "-batch",
        "-ex",
        "set breakpoint pending on",
        *script,
        "--args",
        *program,
        status=None,
    )
    if "ptrace" in done.stderr:
        pytest.skip("this system forbids debugging")
    return done.stdout


def frames(text):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) \(\) at \S*?(\w+\.\w+:\d+)", text, re.MULTILINE)


def test_gdb_stops_at_a_function_and_a_line():
    matmul = [ROOT / "examples/matmul.mlir", "--in=random", "--in=random", "--threads=1"]
    for _ in ("cold", "warm"):
        text = gdb(
            ["break matmul", "run", "bt", "break matmul.mlir:5", "continue", "bt"], *RUN, *matmul
        )
        first, *_, second = text.split("\nBreakpoint 2")
        assert frames(first)[0][0] == "matmul"
        assert frames(second)[0][1] == "matmul.mlir:5"
        assert frames(first)[-1][0] == frames(second)[-1][0] == "main"
        assert "linalg.matmul" in second


@pytest.mark.parametrize("flags", [["-O0"], ["-O3", "--no-cache"]])
def test_gdb_shows_calls_whether_inlined_or_not(flags):
    found = frames(gdb(["break spin.mlir:5", "run", "bt"], *RUN, *BRIEFLY, *flags))
    assert found[:3] == [
        ("leaf", "spin.mlir:5"),
        ("middle", "spin.mlir:11"),
        ("spin", "spin.mlir:16"),
    ]


def test_gdb_hears_nothing_once_turned_off():
    assert "exited normally" in gdb(["break leaf", "run"], *RUN, *BRIEFLY, "--listen=none")


def test_gdb_sees_llvms_jit_and_ours_in_one_process():
    Path("host.ll").write_text(f"""
    @path = constant [{len(str(SPIN)) + 1} x i8] c"{SPIN}\\00"
    declare ptr @kw_module_compile_file(ptr, ptr, ptr)
    declare ptr @kw_module_function(ptr, i64)
    declare ptr @kw_function_address(ptr)
    define i32 @theirs() noinline {{
      %place = alloca ptr
      call ptr @kw_module_compile_file(ptr @path, ptr null, ptr %place)
      %module = load ptr, ptr %place
      %function = call ptr @kw_module_function(ptr %module, i64 0)
      %spin = call ptr @kw_function_address(ptr %function)
      call float %spin(i64 9, float 2.0)
      ret i32 0
    }}
    define i32 @main() {{
      %status = call i32 @theirs()
      ret i32 %status
    }}""")
    preload = f"set exec-wrapper env LD_PRELOAD={BUILD}/lib/libkernwright.so"
    commands = [preload, "break leaf", "run", "bt"]
    text = gdb(commands, LLVM / "bin/lli", "-jit-kind=mcjit", "host.ll")
    assert frames(text)[0][0] == "leaf"
    assert " in theirs ()" in text


def perf(*arguments):
    return run("perf", *arguments, env={**os.environ, "HOME": os.getcwd()}).stdout


def record(*flags, options=()):
    event = ["-e", "cpu-clock:u", "--no-inherit", "--no-buildid-cache", "--no-bpf-event"]
    command = ["record", *event, "-F", "500", *options, "-o", "perf.data", "--"]
    # DWARF call graphs can take more privilege than plain samples do.
    trial = run("perf", *command, "true", status=None)
    if trial.returncode and "perf_event_paranoid" in trial.stderr:
        pytest.skip("this system forbids such use of perf")
    perf(*command, *RUN, *AT_LENGTH, *flags)


def share_of(pattern, text):
    samples = [sample for sample in re.split(r"\n(?= *\d+ )", text) if sample.strip()]
    return sum(bool(re.search(pattern, sample, re.DOTALL)) for sample in samples) / len(samples)


def test_plain_perf_names_the_function():
    for _ in ("cold", "warm"):
        record()
        assert share_of("spin", perf("script", "-F", "pid,ip,sym")) > 0.5


def test_the_perf_map_names_code_that_is_in_no_file():
    record("--no-cache", "--listen=perf-map")
    text = perf("script", "-F", "pid,ip,sym")
    Path(f"/tmp/perf-{text.split()[0]}.map").unlink()
    assert share_of("leaf", text) > 0.5


def test_jitdump_gives_lines_and_unwinding():
    """The last of the runs has all inlined into one function."""
    for level, callers in (("-O0", "middle.*spin"), ("-O0", "middle.*spin"), ("-O3", "")):
        record("--listen=jitdump", level, options=["-k", "1", "--call-graph", "dwarf,4096"])
        perf("inject", "--jit", "-i", "perf.data", "-o", "jit.data")
        script = ["script", "-i", "jit.data", "--no-inline", "-F"]
        stack = rf"leaf \(\S*jitted.*{callers}.*kw_packed_spin.*kw_function_call"
        assert share_of(stack, perf(*script, "pid,ip,sym,dso")) > 0.5
        assert share_of(r"spin\.mlir:[456]", perf(*script, "pid,ip,srcline", "-G")) > 0.5


def test_no_file_is_written_unless_asked():
    kernwright("run", *BRIEFLY, "--no-cache")
    assert os.listdir() == []
    kernwright("run", *BRIEFLY, "--no-cache", env={**os.environ, "KERNWRIGHT_LISTEN": "jitdump"})
    assert len(list(Path().glob("*/jit-*.dump"))) == 1


@pytest.fixture(scope="module")
def collectors(tmp_path_factory):
    path = tmp_path_factory.mktemp("collectors") / "libopagent.so.1"
    header = [f'-DINTEL_HEADER="{name}"' for name in [os.environ.get("INTEL_HEADER")] if name]
    run("gcc", "-shared", "-fPIC", *header, INPUTS / "collectors.c", "-o", path)
    return {"INTEL_JIT_PROFILER64": str(path), "LD_LIBRARY_PATH": str(path.parent)}


def events(environment, *flags):
    done = kernwright("run", *BRIEFLY, *flags, env={**os.environ, **environment})
    return [json.loads(line) for line in done.stderr.splitlines()]


def dwarf_lines(function):
    """The line of each byte of a function in the cache, according to LLVM's symbolizer."""
    [entry] = Path("cache").glob("*/*.so")
    symbol = re.search(rf"(\w+) (\w+) [tT] {function}\n", run("nm", "-S", entry).stdout)
    start, size = (int(field, 16) for field in symbol.groups())
    addresses = "\n".join(hex(start + i) for i in range(size))
    command = [LLVM / "bin/llvm-symbolizer", "-e", entry, "--output-style=JSON"]
    answers = run(*command, input=addresses).stdout.splitlines()
    return [json.loads(answer)["Symbol"][0]["Line"] for answer in answers]


def test_vtune_turns_on_under_vtune(collectors):
    for _ in ("cold", "warm"):
        *loads, last = events(collectors)
        assert last == {"event": "close"}
        assert len({load["id"] for load in loads}) == len(loads)
        [spin] = [load for load in loads if load["name"] == "spin"]
        leaf = next(load for load in loads if load["name"] == "leaf")
        assert (spin["file"], leaf["in"], leaf["parent"]) == (str(SPIN), str(SPIN), spin["id"])
        lines = [next(line for end, line in spin["ends"] if i < end) for i in range(spin["size"])]
        assert lines == dwarf_lines("spin")
    idle = {**os.environ, **collectors, "NOT_SAMPLING": "1"}
    assert kernwright("run", *BRIEFLY, env=idle).stderr == ""
    assert (
        "not sampling" in kernwright("run", *BRIEFLY, "--listen=vtune", env=idle, status=1).stderr
    )


def test_oprofile(collectors):
    for _ in ("cold", "warm"):
        heard = events({"LD_LIBRARY_PATH": collectors["LD_LIBRARY_PATH"]}, "--listen=oprofile")
        [spin] = [event for event in heard if event.get("name") == "spin"]
        _, lines, unload = (event for event in heard if event.get("address") == spin["address"])
        starts = lines["starts"][::-1]
        found = [next(line for start, line in starts if start <= i) for i in range(spin["size"])]
        assert all(
            ours == line or not line for ours, line in zip(found, dwarf_lines("spin"), strict=True)
        )
        assert (lines["file"], unload["event"], heard[-1]["event"]) == (
            str(SPIN),
            "unload",
            "close",
        )


def test_several_listeners_at_once(collectors):
    heard = events(collectors, "--listen=oprofile,jitdump")
    assert sum(event.get("name") == "spin" for event in heard) == 2
    assert b"spin\0" in next(Path().glob("*/jit-*.dump")).read_bytes()
