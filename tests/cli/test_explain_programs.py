"""`explain` and `profile` on whole programs, processes and recordings of perf."""

import ctypes
import json
import os
import random
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import kernwright as kw
import pytest
from conftest import BUILD, INPUTS, kernwright, run
from explaining import on_x86

SOURCE = INPUTS / "programs/busy.c"
KERNWRIGHT = BUILD / "bin/kernwright"


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    flags = ["-O2", "-ftree-vectorize", "-fvect-cost-model=dynamic", "-fno-omit-frame-pointer"]
    run("gcc", *flags, "-g", "-pthread", SOURCE, "-o", folder / "busy")
    run("gcc", INPUTS / "programs/no_perf.c", "-o", folder / "no_perf")
    return folder


@pytest.fixture
def busy(built):
    return built / "busy"


def explain(subject, *words, flags=(), **options):
    return json.loads(
        kernwright("explain", subject, "--json", *flags, "--", *words, **options).stdout
    )


def assert_finds_total(report):
    first = report["loops"][0]
    assert (first["function"], first["file"]) == ("total", str(SOURCE))
    assert first["line"] == line_of("total")
    assert first["share"] > 0.5


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("mode", ["", "thread", "child"])
def test_threads_and_children_are_sampled(busy, mode):
    report = explain(busy, mode)
    assert_finds_total(report)
    assert (report["is_program"], report["exit_status"]) == (True, 0)
    assert sum(loop["own_share"] or 0 for loop in report["loops"]) <= 1.0001


def test_a_script_and_a_command_on_the_path(busy):
    Path("go").write_text(f"#!/bin/sh\n{busy} &\n")
    Path("go").chmod(0o755)
    assert_finds_total(explain("go"))
    assert_finds_total(explain("sh", "-c", f"cp {busy} copy && ./copy && sleep 0.2; rm copy"))


def test_the_program_behaves_as_it_would_and_prints_apart(busy):
    done = kernwright("explain", busy, "--json", "--", "echo", "a b", "--help", input="in\n")
    report = json.loads(done.stdout)
    assert (done.stderr, report["exit_status"]) == ("in\n[a b][--help]", 7)
    assert "It exited with status 7." in report["notes"]
    look = ["-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; env | grep -v ^_="]
    kernwright("explain", "sh", "--stdout", "seen", "--", *look)
    assert Path("seen").read_text() == run("sh", *look).stdout


@on_x86
def test_trips_come_from_the_registers(busy):
    loop = explain(busy)["loops"][0]
    assert loop["trips"] * loop["bytes_loaded"] == pytest.approx(4 * 3000, rel=0.2)
    report = explain(busy, "long")
    loop = report["loops"][0]
    assert loop["trips"] == pytest.approx(30_000_000, rel=0.2)
    assert loop["iterations"] > 0.7 * 30_000_000 and loop["cycles_in_kernel"] > 3


def test_a_function_with_no_loop_is_explained(busy):
    first = explain(busy, "recursion")["loops"][0]
    assert (first["function"], first["kind"]) == ("fibonacci", "straight")
    assert first["share"] > 0.8


def test_the_hottest_function_comes_first_though_its_time_is_spread(busy):
    whole, second, part, *others = explain(busy, "spread")["loops"]
    assert [loop["function"] for loop in (whole, second, part)] == ["spread", "total", "spread"]
    assert whole["kind"] == "straight"
    tied = [loop["line"] for loop in (part, *others) if loop["share"] == part["share"]]
    assert whole["line"] in tied
    assert whole["share"] == pytest.approx(whole["function_share"])
    assert part["share"] < whole["share"] / 2


def test_a_nest_has_the_time_of_the_loops_inside_it(busy):
    run("perf", "record", "-N", "-e", "cpu-clock", "-o", "perf.data", busy, "nest")
    outer, *inner = json.loads(kernwright("explain", "perf.data", "--json").stdout)["loops"][:3]
    assert (outer["function"], outer["line"]) == ("nest", line_of("nest"))
    assert outer["share"] == pytest.approx(outer["function_share"], abs=0.01)
    own = sum(loop["own_share"] for loop in (outer, *inner))
    assert own == pytest.approx(outer["share"], abs=0.01)
    assert "Holds   loop 2" in kernwright("explain", "perf.data").stdout

    start = int(re.search(r"(\w+) T nest", run("nm", busy).stdout)[1], 16)
    samples = run("perf", "script", "-F", "ip,sym,symoff").stdout
    addresses = [start + int(offset, 16) for offset in re.findall(r" nest\+(\w+)", samples)]
    for loop in (outer, *inner):
        held = sum(low <= at < high for at in addresses for low, high in loop["ranges"])
        assert loop["share"] == pytest.approx(held / len(samples.splitlines()), abs=0.001)


def test_a_vector_loop_that_never_runs(busy):
    loops = explain(busy, "overlap")["loops"]
    assert (loops[0]["line"], loops[0]["vector_bits"]) == (line_of("scale"), 0)
    assert loops[0]["unused_vector_bits"] == 128
    assert "never runs" in loops[0]["gain"] and "overlap" in loops[0]["gain"]
    assert "Vectorized" not in loops[0]["gain"]


def test_a_crash_still_has_its_report(busy):
    report = explain(busy, "crash")
    assert_finds_total(report)
    assert report["exit_status"] == 128 + signal.SIGABRT
    assert any("signal 6" in note for note in report["notes"])


def test_a_program_that_never_ends_is_ended_with_its_children(busy):
    done = kernwright("explain", busy, "--json", "--seconds=0.4", "--", "endless", "fork")
    report = json.loads(done.stdout)
    assert_finds_total(report)
    assert report["exit_status"] is None and "was ended" in report["notes"][0]
    assert [is_alive(process) for process in done.stderr.split()] == [False, False]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_command(busy, ending):
    command = [KERNWRIGHT, "explain", busy, "--", "endless"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as ours:
        process = int(ours.stderr.readline())
        ours.send_signal(ending)
        report = ours.communicate(timeout=60)[0]
    assert not is_alive(process)
    assert (b"was ended" in report) == (ending == signal.SIGINT)


def test_a_stripped_program_has_addresses(busy):
    run("strip", busy, "-o", "bare")
    first, named = explain("bare")["loops"][0], explain(busy)["loops"][0]
    assert (first["function"], first["line"]) == ("", 0)
    assert first["instructions"][0]["address"] == named["instructions"][0]["address"]


def test_a_library_is_named():
    text = kernwright("explain", "sh", "--", "-c", "seq 300000 | sort -r > /dev/null").stdout
    assert re.search(r"^\d\. .*(libc\.so\.6|sort|seq)", text, re.MULTILINE)


@pytest.mark.parametrize("traced", [False, True])
def test_a_process_is_sampled_and_left_running(built, busy, traced):
    prefix = [built / "no_perf"] if traced else []
    with subprocess.Popen([busy, "endless"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            flags = ["--pid", process.pid, "--seconds=0.6", "--json"]
            assert_finds_total(json.loads(run(*prefix, KERNWRIGHT, "explain", *flags).stdout))
            assert process.poll() is None
        finally:
            process.kill()


@pytest.mark.parametrize("mode", ["thread", "child", "crash"])
def test_where_perf_events_are_refused(built, busy, mode):
    done = run(built / "no_perf", KERNWRIGHT, "explain", busy, "--json", "--", mode)
    report = json.loads(done.stdout)
    assert_finds_total(report)
    assert any("ptrace" in note for note in report["notes"])
    assert report["exit_status"] == (134 if mode == "crash" else 0)


def test_ptrace_gives_the_system_its_own_time_on_a_busy_core(built, busy):
    """Threads that share a core tend to lose it in their system calls, however brief."""
    on_one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]

    def system_share(*command):
        words = [*on_one_core, built / "no_perf", KERNWRIGHT, "profile", "--json", *command]
        functions = json.loads(run(*words).stdout)["functions"]
        return sum(each["share"] for each in functions if each["function"] == "[operating system]")

    with subprocess.Popen([*on_one_core, busy, "endless"], stdout=subprocess.PIPE) as hog:
        try:
            assert system_share(busy, "--") < 0.2
            assert system_share(busy, "--", "system") > 0.7
        finally:
            hog.kill()


@pytest.mark.parametrize(
    "flags",
    [
        "-o perf.data",
        "-o perf.data -g -e cpu-clock,task-clock",
        "-o perf.data --buildid-mmap -z",
        "-o perf.data --call-graph dwarf -z",
        "-o perf.data --threads",
        "-o - -e task-clock >perf.data",
        "-o - -g -z >perf.data",
    ],
)
def test_a_recording_of_perf_gives_perfs_shares(busy, flags):
    run("sh", "-c", f"perf record -N -e cpu-clock {flags} {busy} child")
    shown = ["--stdio", "--no-children", "--no-inline", "-g", "none", "-s", "sym"]
    table = run("perf", "report", "-i", "perf.data", *shown).stdout
    theirs = float(re.search(r"([\d.]+)% +\[\.\] total", table)[1]) / 100
    report = json.loads(kernwright("explain", "perf.data", "--json").stdout)
    assert_finds_total(report)
    assert report["loops"][0]["function_share"] == pytest.approx(theirs, abs=0.001)


def test_perf_can_pipe_its_recording(busy):
    line = f"perf record -N -e cpu-clock -o - {busy} | {KERNWRIGHT} explain - --json"
    assert_finds_total(json.loads(run("sh", "-c", line).stdout))


def squeezed(record, copies):
    """A recording in a pipe's form: Zstandard's frame for some of the record, again and again."""
    many = (1 << 24) // len(record)
    plain, room, size = record * many, ctypes.create_string_buffer(1 << 15), ctypes.c_size_t
    made = ctypes.CDLL("libzstd.so.1").ZSTD_compress(room, size(1 << 15), plain, size(1 << 24), 3)
    frame = room.raw[:made]
    compressed = struct.pack("<IHH", 81, 0, 8 + len(frame)) + frame
    return b"PERFILE2" + struct.pack("<Q", 16) + compressed * (copies // many + 1)


@pytest.mark.parametrize(
    ("kind", "size", "copies", "message"),
    [
        (9, 8, 10**7, "at most 10000000 samples"),
        (7, 8, 2 * 10**6, "at most 2000000 mappings and tasks"),
        (68, 1 << 15, 10**5, "1000 times its size"),
    ],
)
def test_a_recording_past_a_limit_is_refused_in_little_memory(kind, size, copies, message):
    record = struct.pack("<IHH", kind, 0, size).ljust(size, b"\0")
    Path("perf.data").write_bytes(squeezed(record, copies))
    line = f"ulimit -d 100000; {KERNWRIGHT} explain perf.data"
    assert message in run("sh", "-c", line, status=1).stderr


def test_a_recording_that_is_stale_or_damaged(busy):
    run("cp", busy, "mine")
    run("perf", "record", "-N", "-e", "cpu-clock", "-o", "perf.data", "./mine")
    run("cp", "/bin/true", "mine")
    assert "has changed since it was recorded" in " ".join(
        kernwright("explain", "perf.data").stdout.split()
    )
    sound, draw = Path("perf.data").read_bytes(), random.Random(1)
    for size in [8, 50, 104, 300, *draw.sample(range(len(sound)), 8)]:
        damaged = bytearray(sound[: size if size % 2 == 0 else None])
        for _ in range(size % 2 * 60):
            damaged[draw.randrange(8, len(damaged))] = draw.randrange(256)
        Path("perf.data").write_bytes(damaged)
        assert kernwright("profile", "perf.data", status=None, errors="replace").returncode in (
            0,
            1,
        )


def test_profile_gives_functions_lines_and_stacks(busy):
    done = kernwright("profile", busy, "--json", "--instructions=2")
    profile = json.loads(done.stdout)
    assert profile["functions"][0]["function"] == profile["instructions"][0]["function"] == "total"
    assert len(profile["instructions"]) == 2
    assert profile["lines"][0]["line"] - line_of("total") in (0, 1)
    assert re.search(r"% +\d+ +sum \+= a\[i\]", kernwright("profile", busy).stdout)
    assert re.match(r".*main;.*total \d+", kernwright("profile", busy, "--folded").stdout)


def test_a_busy_machine_is_told_of(busy):
    core = str(min(os.sched_getaffinity(0)))
    with subprocess.Popen(["taskset", "-c", core, busy, "endless"], stdout=subprocess.PIPE) as hog:
        try:
            command = ["taskset", "-c", core, KERNWRIGHT, "explain", "--json", "--seconds=0.5"]
            program = json.loads(run(*command, busy, "--", "endless").stdout)
            kernel = json.loads(run(*command, INPUTS.parents[2] / "examples/softmax.mlir").stdout)
        finally:
            hog.kill()
    for report in (program, kernel):
        assert report["busy"] and any("machine was busy" in note for note in report["notes"])


def test_a_program_with_no_samples_has_a_report_and_a_page():
    text = kernwright("explain", "true", "--html", "page.html", "--").stdout
    assert "too little time" in text and "too little time" in Path("page.html").read_text()


def test_a_program_is_run_only_when_asked(busy):
    report = json.loads(kernwright("explain", busy, "--json").stdout)
    assert not report["is_program"] and "With --" in report["notes"][0]


def test_python(busy):
    start = time.monotonic()
    explanation = kw.explain_program([busy, "thread"])
    assert explanation.loops[0].inlining == [("total", str(SOURCE), line_of("total"))]
    assert 0 < explanation.reports[0].seconds_per_call < time.monotonic() - start
    with pytest.raises(kw.Error, match="no recording"):
        kw.explain_program(SOURCE)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["no-such-command", "--"], 1, "cannot run no-such-command: No such file"),
        (["--pid", "4194305"], 1, "there is no process 4194305"),
        (["true", "--pid", "4194305"], 2, "either --pid or a file"),
        (["true", "word", "--"], 2, "arguments go after --"),
        (["true", "--in", "3", "--"], 2, "--in is for a kernel"),
        (["true", "--no-run", "--"], 2, "--no-run forbids"),
        (["touch", "-mcpu=skylak", "--", "ran"], 1, "skylake"),
        (["true", "--stdout", "no/such", "--"], 1, "cannot write no/such"),
        (["a.s", "--", "word"], 2, "this is neither"),
    ],
)
def test_bad_usage(words, status, message):
    Path("a.s").write_text("nop\n")
    assert message in kernwright("explain", *words, status=status).stderr
    assert not Path("ran").exists()
