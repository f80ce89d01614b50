"""Explaining whole programs

Debian's own stripped builds, on 12 MB of LLVM's headers. perf's samples are summed by the
functions that readelf finds in the unwinding tables. The first loop's share is held against that of
perf's hottest function, and against perf's samples at the loop's own addresses; the ratio is 1 less
the larger gap. A slowdown compares the least of five runs each way. The errors are those of each
program's hottest loops, up to four, against `kernwright measure`.
"""

import bisect
import collections
import functools
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import osaca_peer
from bench.harness import KERNWRIGHT, ROOT, Row, attempt
from bench.suites.predict import by_llvm_mca, host_cpu, output, score

LUA = "local t = {} for i = 1, 3e7 do t[i % 1000 + 1] = i * 2 + (t[i % 100 + 1] or 0) % 7 end"
ZLIB = "import zlib; zlib.compress(open('text', 'rb').read(), 9)"
PROGRAMS = {
    "gzip, C": ["gzip", "-9", "-c", "text"],
    "zlib, C": ["/usr/bin/python3", "-c", ZLIB],
    "bzip2, C": ["bzip2", "-c", "text"],
    "xz, C": ["xz", "-2", "-T1", "-c", "text"],
    "zstd, C": ["zstd", "-12", "--single-thread", "-c", "text"],
    "Brotli, C": ["brotli", "-q", "7", "-c", "text"],
    "Lua, C": ["lua5.4", "-e", LUA],
    "7-Zip, C++": ["7zr", "a", "-so", "-txz", "-mx=3", "-mmt=1", "-an", "text"],
    "ripgrep, Rust": ["rg", "-j1", "-c", r"\w{3}\s+\w{12}\s+\w{12}", *["text"] * 20],
    "b3sum, Rust": ["b3sum", "--num-threads=1", *["text"] * 300],
}
ROUNDS = 5

Loop = dict[str, Any]
Place = tuple[str, int]  # a file, and an address in it


@functools.cache
def function_starts(path: str) -> list[int]:
    frames = output("readelf", "--debug-dump=frames,no-follow-links", path)
    return sorted({0, *(int(start, 16) for start in re.findall(r" pc=(\w+)\.\.", frames))})


@functools.cache
def distance_loaded(path: str) -> int:
    """From a byte of the file's code to its address."""
    found = re.search(r"LOAD +(\w+) (\w+) .* R E", output("readelf", "-lW", path))
    return int(found[2], 16) - int(found[1], 16) if found else 0


def function_at(path: str, address: int) -> Place:
    """Where it starts."""
    starts = function_starts(path)
    return path, starts[bisect.bisect(starts, address) - 1]


def shares_by_perf(command: list[str], folder: str) -> dict[Place, float]:
    record = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-o", "perf.data", *command]
    subprocess.run(record, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    script = output(
        "perf", "script", "-i", f"{folder}/perf.data", "-F", "ip,dso", "--show-mmap-events"
    )
    maps = re.findall(r"\[(\w+)\(\w+\) @ (\w+) .*\]: r-xp (\S+)", script)
    bases = {path: int(start, 16) - int(offset, 16) for start, offset, path in maps}
    samples = re.findall(r"^ +(\w+) \((.*)\)$", script, re.MULTILINE)
    counts = collections.Counter(
        (path, int(address, 16) - bases[path] + distance_loaded(path))
        for address, path in samples
        if path in bases
    )
    return {place: count / len(samples) for place, count in counts.items()}


def run_both(command: list[str], folder: str) -> tuple[float, list[Loop]]:
    """The slowdown, and the loops."""
    ours = [KERNWRIGHT, "explain", command[0], "--json", "--stdout=/dev/null", "--", *command[1:]]
    plain, reports = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        plain.append(time.perf_counter() - start)
        reports.append(json.loads(subprocess.check_output(ours, cwd=folder)))
    best = min(reports, key=lambda report: report["seconds_per_call"])
    return best["seconds_per_call"] / min(plain), best["loops"]


def share_row(name: str, first: Loop, shares: dict[Place, float]) -> Row:
    functions: dict[Place, float] = collections.defaultdict(float)
    for place, share in shares.items():
        functions[function_at(*place)] += share
    hottest = max(functions, key=functions.__getitem__)
    agrees = function_at(first["object"], first["instructions"][0]["address"]) == hottest
    same_code = sum(
        share
        for (path, address), share in shares.items()
        if path == first["object"] and any(low <= address < high for low, high in first["ranges"])
    )
    gap = max(abs(first["share"] - theirs) for theirs in (functions[hottest], same_code))
    ours = f"{first['share']:.0%}" + ", another function" * (not agrees)
    theirs = f"perf {functions[hottest]:.0%}, {same_code:.0%} at its addresses"
    return Row(f"Share, {name}", ours, theirs, agrees * (1 - gap), 0.95, "Shares of programs")


def program_rows(name: str, folder: str, hot: list[Loop]) -> Iterator[Row]:
    shares = shares_by_perf(PROGRAMS[name], folder)
    slowdown, loops = run_both(PROGRAMS[name], folder)
    yield share_row(name, loops[0], shares)
    yield Row(
        f"Slowdown, {name}",
        f"{slowdown - 1:+.1%}",
        "not sampled",
        1 / slowdown,
        1 / 1.05,
        "Slowdown of programs",
    )
    hot += [loop for loop in loops if loop["cycles_alone"] and loop["kind"] != "straight"]


def error_rows(hot: list[Loop]) -> Iterator[Row]:
    texts = ("".join(f"{item['text']}\n" for item in loop["instructions"]) for loop in hot)
    blocks = [re.sub(r"^(j\w+) [^*].*", r"\1 top", text, flags=re.MULTILINE) for text in texts]
    real, cpu = [loop["cycles_alone"] for loop in hot], host_cpu()
    error, text = score([loop["cycles_per_iteration"] for loop in hot], real)
    peers = {"llvm-mca": by_llvm_mca(blocks, cpu), "OSACA": osaca_peer.cycles(blocks, cpu)}
    theirs = "; ".join(f"{name} {score(c, real)[1]}" for name, c in peers.items() if any(c))
    yield Row(f"Error, {len(hot)} hot loops of programs, {cpu}", text, theirs, 0.05 / error, 1)


def write_text(folder: str) -> None:
    headers = Path(output("llvm-config-22", "--includedir").strip()).glob("llvm/*/*.h")
    Path(folder, "text").write_bytes(b"".join(map(Path.read_bytes, sorted(headers)))[:12_000_000])


def rows() -> Iterator[Row]:
    subprocess.run([ROOT / "scripts/install-packages", "bench"], check=True)
    hot: list[Loop] = []
    with tempfile.TemporaryDirectory() as folder:
        write_text(folder)
        yield from attempt(*(program_rows(name, folder, hot) for name in PROGRAMS), error_rows(hot))
