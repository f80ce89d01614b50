"""Writes docs/performance.md from the rows in performance.json, and that file with it.

`python -m bench.page` does so without measuring, after a change to the text here.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import geometric_mean

from bench import record
from bench.harness import ROOT, Row
from bench.record import Suite

PAGE = ROOT / "docs/performance.md"
HEADER = ["| Case | Kernwright | Peer | Ratio |", "|---|---|---|---|"]
INTRODUCTION = """\
# Performance

Kernwright and its peers take turns on one machine: {machines}.
A ratio above 1 means that Kernwright is better. For several cases it is their geometric mean, with
their range. [performance.json](performance.json) has every case, each suite's method, and the
goals. `make bench` measures all again and rewrites both files; `make bench SUITES="mca targets"`
replaces those suites' rows alone."""


@dataclass(frozen=True)
class Mean:
    """One line for all the rows of a group."""

    group: str
    peer: str


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    lines: Mapping[str, list[str | Mean]]  # by suite; a string is a pattern of cases
    after: str = ""


SECTIONS = [
    Section(
        "Kernels on the CPU",
        """\
The kernels are plain linalg with no schedule: matmuls, convolutions, reductions and fused layers.
Each is held against the fastest of IREE, JAX and NumPy on that very case, and all are called from
Python. Small inputs take microseconds, so their ratios are mostly the peers' fixed cost of a call.
Large ones show the quality of the code.""",
        {
            "kernels": [
                Mean(f"{size} inputs, {threads}", "the fastest on each")
                for size in ("Large", "Small")
                for threads in ("1 thread", "2 threads")
            ]
            + ["The * compute-bound*", "Compile time*"],
            "matmul": [
                Mean(f"{size} matmuls, 1 thread", "OpenBLAS") for size in ("Large", "Small")
            ],
        },
        """\
The chart shows each large kernel on one thread, as a share of the machine's peak arithmetic rate
(marked *) or of its bandwidth.

![Shares of the machine's peak](kernels.svg)""",
    ),
    Section(
        "Whole models",
        """\
Eight public networks, from ResNet-18 to DistilGPT2, as [models.md](models.md) converts them. A
start is the time from the file to the first result; the peers compile no code.""",
        {
            "models": [
                Mean(f"{topic}, {threads}", peer)
                for topic, peer, both in (
                    ("f32", "the faster of ONNX Runtime and OpenVINO", True),
                    ("bf16", "OpenVINO", True),
                    ("bf16's error", "OpenVINO", False),
                    ("Dynamic sizes", "static sizes", True),
                    ("Cold start, weights beside", "the sooner peer", False),
                    ("Warm start", "the sooner peer", False),
                    ("A run's memory", "the leaner peer", False),
                )
                for threads in ("1 thread", "2 threads")[: 1 + both]
            ],
            "decoder": [
                Mean(f"A decoder's step, {threads}", "the memory's bandwidth")
                for threads in ("1 thread", "2 threads")
            ],
        },
    ),
    Section(
        "JAX and PyTorch",
        """\
Everyday functions and modules through [the adapters](frameworks.md), on one thread, beside each
framework's own compiler. The compiler was tuned on these.""",
        {
            "jax": [Mean("JAX's functions", "jax.jit")],
            "torch": [
                Mean("PyTorch modules", "Inductor"),
                "First call, geo*",
                "A call on*",
                "The same*",
            ],
        },
    ),
    Section(
        "Plain loops",
        """\
[Nests of loops](loops.md) on one thread, with their bounds checks, against the fastest of Clang,
GCC and Polly on each one's twin in C. The results have the same bits. The compiler was not tuned on
the half of PolyBench that is held out, but for looking at nussinov and jacobi_1d.""",
        {
            "loops": [
                *(
                    Mean(f"{cases}, {sizes}", "the fastest on each")
                    for cases in ("PolyBench, held out", "PolyBench, tuned", "Twelve nests")
                    for sizes in ("static", "dynamic")
                ),
                Mean("Two threads", "1 thread"),
            ]
        },
    ),
    Section(
        "The cost of safety",
        "With bounds checks and a timeout, against the same source with neither.",
        {"safety": ["*, geometric mean"]},
    ),
    Section(
        "Vulkan, on the default device",
        """\
With no GPU that is Mesa's software device, so these times say little about a GPU. There IREE's
runtime also keeps two threads spinning, which with few cores is a large part of its times.""",
        {"vulkan": ["Device", Mean("Large kernels", "IREE"), "Call *stay*", "Launch, with*"]},
    ),
    Section(
        "The interpreter",
        "The reference that `verify` holds compiled code to. It is written to be plain, not fast.",
        {"interpreter": ["Matmul as loops"]},
    ),
    Section(
        "Time to result",
        """\
Whole processes, from start to exit. The programs beside `mlir-runner` are a sample of MLIR's
integration tests.""",
        {
            "startup": ["Empty cache*", "Warm cache, `-O3`, built-in*", "Peak memory*helpers"],
            "tools": ["`run`, small, from*", "*, large", "*`.npy`, 100 MB"],
        },
    ),
    Section(
        "Calls and queries",
        "Fixed costs, with tiny arrays. The first three rows are from C, and the rest from Python.",
        {
            "calls": ["Checked call, two memrefs", "Load and unload"],
            "targets": ["Feature test, sapphirerapids"],
            "python": ["Checked call*", "Import and*", "`target_has_features`"],
        },
    ),
    Section(
        "Listeners and the profiler",
        "What it costs to tell debuggers of the code, and to sample it.",
        {"listeners": [Mean("The default listeners", "none"), Mean("The profiler", "unprofiled")]},
    ),
    Section(
        "Simulating and predicting",
        """\
The simulator prints the same report as llvm-mca; its sizes are instructions times iterations.
An error is the mean absolute one of `predict` against measured cycles, and tau is Kendall's. The
blocks are the half of BHive that the model was not tuned on.""",
        {
            "mca": ["*LLVM's tests*", "2,000 x 100"],
            "explain": ["Every loop of matmul*"],
            "predict": ["Error*, skylake", "Error*[0-9] blocks*"],
            "calibrated": ["Within*", "Error*"],
            "programs": [
                Mean("Shares of programs", "perf"),
                Mean("Slowdown of programs", "not sampled"),
                "Error*",
            ],
            "compare": ["*"],
        },
    ),
    Section(
        "Growth with size",
        "The speed per item on inputs ten times the usual size. A ratio of 1 is linear growth.",
        {"scaling": [Mean("Growth", "a tenth the size")]},
    ),
]


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:,.{0 if ratio >= 100 else 2}f}x"


def table_line(row: Row, remark: str = "") -> str:
    return f"| {row.case} | {row.ours} | {row.peer} | {times(row.ratio)}{remark} |"


def table_lines(choice: str | Mean, rows: list[Row]) -> list[str]:
    if isinstance(choice, str):
        return [table_line(row) for row in rows if fnmatchcase(row.case, choice)]
    ratios = [row.ratio for row in rows if row.group == choice.group and row.ratio]
    if not ratios:
        return []
    mean = Row(f"{choice.group} ({len(ratios)} cases)", "", choice.peer, geometric_mean(ratios))
    return [table_line(mean, f" ({times(min(ratios))} to {times(max(ratios))})")]


def section_parts(section: Section, suites: Mapping[str, Suite]) -> list[str]:
    lines = [
        line
        for name, choices in section.lines.items()
        for choice in choices
        for line in table_lines(choice, suites[name].rows if name in suites else [])
    ]
    table = "\n".join([*HEADER, *lines]) if lines else "Not measured yet."
    return [f"## {section.title}", section.text, table, section.after]


def shortfalls(suite: Suite) -> Iterator[str]:
    """What failed, and what missed its goal. Of a group, on any threads, only the worst case."""
    groups: dict[str, list[Row]] = {}
    for row in suite.rows:
        if row.missed or row.failed:
            groups.setdefault((row.group or row.case).partition(",")[0], []).append(row)
    for rows in groups.values():
        worst = min(rows, key=lambda row: (row.ratio or 0) / (row.goal or 1))
        if len(rows) > 1:
            worst = replace(worst, case=f"{worst.case}, the worst of {len(rows)}")
        goal = f": {times(worst.ratio)}, for a goal of {worst.goal:,g}x" if worst.missed else ""
        yield f"{worst.case}{goal}"


def machines(suites: Mapping[str, Suite]) -> str:
    names: dict[str, list[str]] = {}
    for name, suite in sorted(suites.items()):
        names.setdefault(suite.machine, []).append(name)
    if len(names) == 1:
        return next(iter(names))
    return "; ".join(f"{machine} for {', '.join(ran)}" for machine, ran in names.items())


def text(suites: Mapping[str, Suite]) -> str:
    parts = [INTRODUCTION.format(machines=machines(suites))]
    for section in SECTIONS:
        parts += section_parts(section, suites)
    missed = [f"- `{name}`: {line}" for name in sorted(suites) for line in shortfalls(suites[name])]
    parts += ["## Goals that are missed", "\n".join(missed) or "None."]
    return "\n\n".join(filter(None, parts)) + "\n"


def update(page: Path, measured: Mapping[str, Suite]) -> None:
    """Replaces those suites' rows, and keeps the others'."""
    data = page.with_suffix(".json")
    record.write(data, record.read(data) | dict(measured))
    page.write_text(text(record.read(data)))


if __name__ == "__main__":
    update(PAGE, {})
