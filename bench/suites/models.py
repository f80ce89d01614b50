"""Whole models.

Each is exported from PyTorch to ONNX, which the peers load and docs/models.md converts for us. Each
measurement has a process of its own, and every f32 result is held to PyTorch's, to 1e-4 of its
scale. A time is the median of its process's calls, and the better of two processes that take turns
with the peers'. The peers have every optimization on, OpenVINO its latency hint and shared arrays.
A first result is timed from the file, after the import. A run's memory is the whole Python
process's, with the pages that it maps; a compile's is that of its largest process. The models
marked "held out" were not looked at while tuning.
"""

import argparse
import dataclasses
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import geometric_mean

from bench import page
from bench.harness import ROOT, Row, attempt, timed_row
from bench.models.files import FOLDER
from bench.models.processes import run
from bench.models.runner import Measures
from bench.models.zoo import MODELS

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
SECONDS = 0.25


def better(*runs: Measures) -> Measures:
    return Measures(*map(min, zip(*map(dataclasses.astuple, runs), strict=True)))


class Trial:
    """One model on so many threads. Each run is made when a row first needs it."""

    def __init__(self, model: str, threads: int, caches: Path) -> None:
        self.model, self.threads, self.caches = model, threads, caches
        self.title = MODELS[model].title + (", held out" if MODELS[model].held_out else "")
        self.threads_text = f"{threads} thread{'s' if threads > 1 else ''}"

    def run(self, engine: str, cache: str = "kept", **flags: object) -> tuple[Measures, float]:
        flags = {"threads": self.threads, "seconds": SECONDS, **flags}
        return run(engine, self.model, self.caches / cache, **flags)

    def names(self, topic: str) -> tuple[str, str]:
        """A row's case, and its group."""
        return f"{topic}: {self.title}, {self.threads_text}", f"{topic}, {self.threads_text}"

    @cached_property
    def cold(self) -> tuple[Measures, float]:
        return self.run("kernwright", f"beside-{self.threads}")

    @cached_property
    def cold_whole(self) -> tuple[Measures, float]:
        return self.run("kernwright", f"whole-{self.threads}", form="static-whole", seconds=0)

    @cached_property
    def race(self) -> dict[str, Measures]:
        runs = defaultdict(list)
        _ = self.cold  # which fills the cache
        for _ in range(2):
            for peer in PEERS:
                runs[peer].append(self.run(peer)[0])
            runs["kernwright"].append(self.run("kernwright", f"beside-{self.threads}")[0])
        return {engine: better(*each) for engine, each in runs.items()}

    def best_peer(self, measure: str) -> tuple[str, float]:
        peer = min(PEERS, key=lambda name: getattr(self.race[name], measure))
        return PEERS[peer], getattr(self.race[peer], measure)

    def timed(self, topic: str, ours: float, peer: tuple[str, float], goal: float) -> Row:
        case, group = self.names(topic)
        return timed_row(case, ours, *peer, goal, group)

    def sized(self, topic: str, ours: float, peer: tuple[str, float], goal: float) -> Row:
        case, group = self.names(topic)
        name, theirs = peer
        return Row(case, f"{ours:.0f} MB", f"{name} {theirs:.0f} MB", theirs / ours, goal, group)


def speed(t: Trial) -> Iterator[Row]:
    goal = 1.4 if t.model == "resnet18" else 1
    yield t.timed("f32", t.race["kernwright"].steady, t.best_peer("steady"), goal)


def bf16(t: Trial) -> Iterator[Row]:
    ours, theirs = (t.run(engine, precision="bf16")[0] for engine in ("kernwright", "openvino"))
    yield t.timed("bf16", ours.steady, ("OpenVINO", theirs.steady), 1)
    case, group = t.names("bf16's error")
    ratio = theirs.error / ours.error
    yield Row(case, f"{ours.error:.1e}", f"OpenVINO {theirs.error:.1e}", ratio, 1, group)


def dynamic(t: Trial) -> Iterator[Row]:
    if not MODELS[t.model].dynamic:
        return
    forms = {"dynamic": "kept", "static": f"beside-{t.threads}"}
    rounds = [[t.run("kernwright", forms[form], form=form)[0] for form in forms] for _ in range(2)]
    varying, fixed = (better(*runs).steady for runs in zip(*rounds, strict=True))
    yield t.timed("Dynamic sizes", varying, ("static", fixed), round(1 / 1.15, 2))


def cold(t: Trial) -> Iterator[Row]:
    for form, (ours, _) in (("beside", t.cold), ("in the source", t.cold_whole)):
        yield t.timed(f"Cold start, weights {form}", ours.first, t.best_peer("first"), 1 / 8)


def warm(t: Trial) -> Iterator[Row]:
    yield t.timed("Warm start", t.race["kernwright"].first, t.best_peer("first"), 3)


def memory(t: Trial) -> Iterator[Row]:
    yield t.sized("A run's memory", t.race["kernwright"].megabytes, t.best_peer("megabytes"), 1.25)
    files = {path.name: path.stat().st_size / 1e6 for path in (FOLDER / t.model).iterdir()}
    for form, source, (_, ours) in (
        ("beside", "static.mlir", t.cold),
        ("in the source", "static-whole.mlir", t.cold_whole),
    ):
        allowed = files[source] + 2 * files["static.safetensors"]
        topic = f"A compile's memory, weights {form}"
        yield t.sized(topic, ours, ("the source and twice the weights", allowed), 1)


# `cold` comes first, while the cache that later rows use is still empty.
TOPICS: dict[str, Callable[[Trial], Iterator[Row]]] = {
    topic.__name__: topic for topic in (cold, speed, warm, memory, bf16, dynamic)
}


def rows_of(model: str, topics: Sequence[str], threads: Sequence[int]) -> Iterator[Row]:
    """PyTorch runs in a process of its own, so that this one stays small."""
    subprocess.run(
        [sys.executable, "-m", "bench.models.files", model],
        cwd=ROOT,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    for path in (FOLDER / model).iterdir():
        path.read_bytes()  # so that no engine waits for the disk
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as caches:
        for count in threads:
            trial = Trial(model, count, Path(caches))
            yield from attempt(*(TOPICS[name](trial) for name in TOPICS if name in topics))


def rows(
    models: Sequence[str] = tuple(MODELS),
    topics: Sequence[str] = tuple(TOPICS),
    threads: Sequence[int] = (1, 2),
) -> Iterator[Row]:
    ratios = defaultdict(list)
    for row in attempt(*(rows_of(model, topics, threads) for model in models)):
        if row.group.startswith("f32") and row.ratio:
            ratios[row.group].append(row.ratio)
        yield row
    for group, each in ratios.items():
        case = f"{group}, geometric mean of {len(each)}"
        yield Row(case, "", "the faster peer", geometric_mean(each), 1.15)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.suites.models", description="Prints some rows, and records none."
    )
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rows", nargs="+", choices=TOPICS, default=list(TOPICS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    options = parser.parse_args()
    for row in rows(options.models, options.rows, options.threads):
        print(page.table_line(row, f", missed {row.goal:g}x" if row.missed else ""), flush=True)


if __name__ == "__main__":
    main()
