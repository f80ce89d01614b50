"""Growth with size

The time for a usual input and for one ten times as large, from start to exit of a whole process
with no cached code. The ratio is the time per item of the usual input over that of the large one,
so 1 is growth in step with the work, and start-up costs raise it. A model's constants are one array
of random floats.
"""

import os
import random
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.harness import BUILD, KERNWRIGHT, Row, Word, duration, process, race

GOAL = 0.5
SKYLAKE = ["-mtriple=x86_64", "-mcpu=skylake"]
BODY = (
    "vmovups (%rdi,%rax), %ymm1\nvfmadd231ps (%rsi,%rax), %ymm1, %ymm0\naddq $32, %rax\ndecq %rcx\n"
)

Writer = Callable[[int], bytes]
Command = Callable[[Path], list[Word]]


def scalar_loop(number: int) -> str:
    return f"""affine.for %i = 0 to %n {{
      %k = arith.constant {number} : i32
      %x = affine.load %m[%i] : memref<?xi32>
      %y = arith.xori %k, %x : i32
      affine.store %y, %m[%i] : memref<?xi32>
    }}\n"""


def function(name: str, body: str) -> bytes:
    return f"func.func @{name}(%m: memref<?xi32>, %n: index) {{ {body} return }}\n".encode()


def functions(count: int) -> bytes:
    return b"".join(function(f"f{i}", scalar_loop(i)) for i in range(count))


def scalar_loops(count: int) -> bytes:
    return function("f", "".join(map(scalar_loop, range(count))))


def layers(count: int) -> bytes:
    layer = """%m{0} = linalg.matmul ins(%v{0}, %w : !t, !t) outs(%w : !t) -> !t
               %v{1} = math.tanh %m{0} : !t\n"""
    body = "".join(layer.format(i, i + 1) for i in range(count))
    return f"""!t = tensor<64x64xf32>
               func.func @f(%v0: !t, %w: !t) -> !t {{ {body} return %v{count} : !t }}""".encode()


def weights(megabytes: int) -> bytes:
    return random.Random(0).randbytes(10**6) * megabytes


def look_up(megabytes: int, constant: str) -> str:
    return f"""!t = tensor<{megabytes * 10**6 // 4}xf32>
    func.func @f(%i: index) -> f32 {{
      %w = arith.constant {constant} : !t
      %x = tensor.extract %w[%i] : !t
      return %x : f32
    }}\n"""


def dense_hex(megabytes: int) -> bytes:
    return look_up(megabytes, f'dense<"0x{weights(megabytes).hex()}">').encode()


def dense_resource(megabytes: int) -> bytes:
    blob = f'w: "0x04000000{weights(megabytes).hex()}"'
    ending = f"{{-# dialect_resources: {{ builtin: {{ {blob} }} }} #-}}"
    return (look_up(megabytes, "dense_resource<w>") + ending).encode()


def bytecode(megabytes: int) -> bytes:
    command = ["mlir-opt-22", "--emit-bytecode"]
    return subprocess.check_output(command, input=dense_resource(megabytes))


def llvm_ir(megabytes: int) -> bytes:
    escaped = weights(megabytes).hex("\\")
    return f"""@w = private constant [{megabytes * 10**6} x i8] c"\\{escaped}"
    define float @f(i64 %i) {{
      %p = getelementptr float, ptr @w, i64 %i
      %x = load float, ptr %p
      ret float %x
    }}""".encode()


def instructions(count: int) -> bytes:
    return f"top:\n{BODY * (count // 4 - 1)}jne top\n".encode()


def regions(count: int) -> bytes:
    return (f"# LLVM-MCA-BEGIN\n{BODY}# LLVM-MCA-END\n" * count).encode()


def loops(count: int) -> bytes:
    return "".join(f"f{i}:\n{BODY}jne f{i}\nret\n" for i in range(count)).encode()


def recording(samples: int, processes: int) -> bytes:
    """As `perf record -o -` writes it. Each process maps a shell, and is sampled in its code."""

    def record(kind: int, layout: str, *fields: int | bytes) -> bytes:
        return struct.pack(f"<IHH{layout}", kind, 2, 8 + struct.calcsize(f"<{layout}"), *fields)

    event = record(64, "IIQQQ32x", 1, 64, 0, 250_000, 7)
    maps = (record(1, "IIQQQ8s", i, i, 0, 1 << 20, 0, b"/bin/sh") for i in range(processes))
    draw = random.Random(0).randrange
    places = ((0x6000 + draw(1024), draw(processes)) for _ in range(samples))
    taken = (record(9, "QIIQ", at, task, task, time) for time, (at, task) in enumerate(places, 1))
    return b"".join([b"PERFILE2", struct.pack("<Q", 16), event, *maps, *taken])


def table(count: int) -> bytes:
    heading = "kernwright-calibration 1\ncpu skylake\nfamily Skylake\n"
    rows = (f"throughput=1 latency={1 + i % 9}\n  VFORM{i}\n" for i in range(count))
    return f"{heading}{''.join(rows)}end {count}\n".encode()


def export(path: Path) -> list[Word]:
    return [KERNWRIGHT, "export", path, "--no-cache", "-o", path.with_name("library.so")]


def run(path: Path) -> list[Word]:
    return [KERNWRIGHT, "run", path, "--no-cache", "--in", "5"]


def mca(path: Path) -> list[Word]:
    return [BUILD / "bin/kernwright-mca", path, *SKYLAKE]


def predict(path: Path) -> list[Word]:
    return [KERNWRIGHT, "predict", path, *SKYLAKE]


def explain(path: Path) -> list[Word]:
    return [KERNWRIGHT, "explain", path, *SKYLAKE, "--json"]


def explain_recording(path: Path) -> list[Word]:
    return [KERNWRIGHT, "explain", path, "--no-run"]


def predict_with(path: Path) -> list[Word]:
    path.with_name("block.s").write_text(BODY)
    return [*predict(path.with_name("block.s")), "--calibration", path]


CASES: list[tuple[str, int, Writer, Command]] = [
    ("functions in a module, `export`", 50, functions, export),
    ("loops in one function, `export`", 100, scalar_loops, export),
    ("layers in one function, `export`", 5, layers, export),
    ("MB of constants as dense hex, `run`", 20, dense_hex, run),
    ("MB of constants as `dense_resource`, `run`", 20, dense_resource, run),
    ("MB of constants as bytecode, `run`", 20, bytecode, run),
    ("MB of constants as LLVM IR, `run`", 20, llvm_ir, run),
    ("instructions, `kernwright-mca`", 5000, instructions, mca),
    ("instructions, `predict`", 5000, instructions, predict),
    ("instructions, `explain`", 5000, instructions, explain),
    ("regions, `kernwright-mca`", 1000, regions, mca),
    ("regions, `predict`", 1000, regions, predict),
    ("regions, `explain`", 1000, regions, explain),
    ("loops, `explain`", 200, loops, explain),
    ("samples of perf, `explain`", 100_000, lambda n: recording(n, 4), explain_recording),
    ("processes of perf, `explain`", 10_000, lambda n: recording(n, n), explain_recording),
    ("rows of a calibration, `predict`", 1000, table, predict_with),
]


def growth(what: str, count: int, usual: float, large: float, factor: int = 10) -> Row:
    case = f"{10 * count:,} {what}"
    ratio = factor * usual / large
    return Row(case, duration(large), f"a tenth the size {duration(usual)}", ratio, GOAL, "Growth")


def once(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cache_times(folder: Path, count: int) -> list[float]:
    """A hit, a miss and a listing, beside so many other entries."""
    cache = {"KERNWRIGHT_CACHE": str(folder / f"cache{count}")}
    source = folder / "k.ll"
    kernel = process([KERNWRIGHT, "run", source], cache)
    numbers = iter(range(10**6))

    def miss() -> None:
        source.write_text(f"define i32 @f() {{ ret i32 {next(numbers)} }}")
        kernel()

    miss()
    [entry] = folder.glob(f"cache{count}/*/*.so")
    for number in range(count):
        os.link(entry, entry.with_name(f"{number:032x}.so"))
    return race(kernel, miss, process([KERNWRIGHT, "cache", "info"], cache), budget=0, rounds=9)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "input")
        for what, count, write, command in CASES:
            times = []
            for size in (count, 10 * count):
                path.write_bytes(write(size))
                times.append(once(process(command(path))))
            yield growth(what, count, times[0], times[1])

        count = 5000
        usual, large = (cache_times(Path(name), size) for size in (count, 10 * count))
        yield growth("cache entries, a hit (no growth is 1)", count, usual[0], large[0], 1)
        yield growth("cache entries, a miss (no growth is 1)", count, usual[1], large[1], 1)
        yield growth("cache entries, `cache info`", count, usual[2], large[2])
