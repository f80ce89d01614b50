"""The pipeline simulator: what llvm-mca tells of a block, as objects.

A block is assembly as `str`, or machine code as `bytes`, and is simulated as the body of a loop.
A `pathlib.Path` names a file of assembly.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from . import _core
from ._core import Summary
from .errors import Error, InputError, UsageError
from .target.target import Spec, Target, choose

if TYPE_CHECKING:
    from typing import Unpack

__all__ = ["Analysis", "Settings", "Simulator", "Summary", "simulate"]

Block = str | bytes | os.PathLike[str]

_CAUSES = ("register", "memory", "resource")  # as kw_cause has them, and the next as kw_stall
_STALLS = (
    "registers",
    "reorder_buffer",
    "scheduler",
    "load_queue",
    "store_queue",
    "group",
    "counters",
)


class Settings(TypedDict, total=False):
    """With none: 100 iterations on the CPU as it is."""

    iterations: int
    timeline_iterations: int
    dispatch_width: int
    register_file_size: int
    load_queue_size: int
    store_queue_size: int
    micro_op_queue_size: int
    decoder_throughput: int
    aliasing: bool  # any load or store may touch the memory of any other


class Instruction(NamedTuple):
    """What LLVM's tables say of one instruction, and the ports that it kept busy."""

    text: str
    opcode: str  # LLVM's name: "ADD32rr"
    line: int
    micro_ops: int
    latency: int
    reciprocal_throughput: float
    loads: bool
    stores: bool
    pressure: dict[str, float]  # cycles in an iteration, for each port that it uses


class Life(NamedTuple):
    """The cycles in which an instruction reached each state."""

    dispatched: int
    ready: int
    issued: int
    executed: int
    retired: int


class Bottlenecks(NamedTuple):
    """Why instructions had to wait."""

    cycles: int  # in which the backlog of instructions grew
    by_cause: dict[str, int]
    by_unit: dict[str, int]
    critical_sequence: list[tuple[int, int, str]]  # an instruction, the one it held up, and why


class RegisterFile(NamedTuple):
    """The use of one file of physical registers."""

    mappings: int
    peak_mappings: int
    moves: int
    eliminated_moves: int


class Statistics(NamedTuple):
    """In each histogram, item N is the number of cycles in which that happened N times."""

    stalls: dict[str, int]
    micro_ops_dispatched: list[int]
    micro_ops_issued: list[int]
    instructions_retired: list[int]
    register_files: list[RegisterFile]


class Analysis:
    """One block's views. Its `str` is what llvm-mca prints. A view not asked for is None."""

    name: str | None  # of its region
    iterations: int
    cycles: int
    summary: Summary

    def __init__(self, raw: _core.Analysis, units: list[tuple[str, int]]) -> None:
        self._raw, self._units = raw, units
        self.name, self.iterations, self.cycles, self.summary = raw.head

    @property
    def cycles_per_iteration(self) -> float:
        return self.summary.cycles_per_iteration

    @cached_property
    def _pressure(self) -> list[dict[str, float]]:
        ports = [name if n == 1 else f"{name}.{i}" for name, n in self._units for i in range(n)]
        cells = self._raw.pressure
        rows = (cells[start : start + len(ports)] for start in range(0, len(cells), len(ports)))
        return [{port: busy for port, busy in zip(ports, row, strict=True) if busy} for row in rows]

    @property
    def pressure(self) -> dict[str, float]:
        """Cycles in an iteration for which each port is busy."""
        return self._pressure[-1]

    @cached_property
    def instructions(self) -> list[Instruction]:
        """In the block's order."""
        rows = zip(self._raw.instructions, self._pressure, strict=False)
        return [Instruction._make((text.strip(), *rest, ports)) for (text, *rest), ports in rows]

    @cached_property
    def timeline(self) -> list[list[Life]] | None:
        """For each iteration, the life of each instruction."""
        if (rows := self._raw.timeline) is None:
            return None
        lives, count = [Life(*row) for row in rows], len(self.instructions)
        return [lives[start : start + count] for start in range(0, len(lives), count)]

    @cached_property
    def bottlenecks(self) -> Bottlenecks | None:
        """None unless `bottlenecks=True` was given."""
        if (found := self._raw.bottlenecks) is None:
            return None
        cycles, causes, units, links = found
        count = len(self.instructions)
        return Bottlenecks(
            cycles,
            dict(zip(_CAUSES, causes, strict=True)),
            {name: n for (name, _), n in zip(self._units, units, strict=True) if n},
            [(first % count, second % count, _CAUSES[cause]) for first, second, cause in links],
        )

    @cached_property
    def statistics(self) -> Statistics | None:
        """None unless `statistics=True` was given."""
        if (found := self._raw.statistics) is None:
            return None
        stalls, dispatched, issued, retired, files = found
        named = dict(zip(_STALLS, stalls, strict=True))
        return Statistics(named, dispatched, issued, retired, [RegisterFile(*f) for f in files])

    def json(self) -> Any:
        """What `llvm-mca -json` gives, parsed."""
        return json.loads(self._raw.json)

    def __reduce__(self) -> tuple[Any, ...]:
        views = {name: getattr(self._raw, name) for name in dir(self._raw) if name[0] != "_"}
        return Analysis, (SimpleNamespace(**views), self._units)

    def __str__(self) -> str:
        return _core.printable(self._raw.text)

    def __repr__(self) -> str:
        return f"<kernwright.sim.Analysis: {self.cycles_per_iteration:.2f} cycles per iteration>"


def _checked(settings: Settings) -> dict[str, Any]:
    for name, value in settings.items():
        if not isinstance(value, int) or not 0 <= value < 2**32:
            raise UsageError(f"{name} is {value!r}, not a count")
    return dict(settings)


class Simulator:
    """LLVM's model of one CPU; by default, this machine's. Threads may share it, and it pickles."""

    def __init__(self, target: Spec | None = None) -> None:
        self.target = choose(target)
        self._model = _core.Model(self.target)
        self._units = self._model.units()

    def regions(
        self,
        source: Block,
        *,
        timeline: bool = False,
        bottlenecks: bool = False,
        statistics: bool = False,
        **settings: Unpack[Settings],
    ) -> list[Analysis]:
        """Analyzes each region between LLVM-MCA-BEGIN and -END comments, or else the whole."""
        views = _core.DEFAULT_VIEWS | (_core.TIMELINE if timeline else 0)
        views |= (_core.BOTTLENECKS if bottlenecks else 0) | (_core.STATISTICS if statistics else 0)
        if isinstance(source, os.PathLike):
            source = Path(source).read_text(encoding="utf-8")
        found = self._model.analyze(source, {**_checked(settings), "views": views})
        return [Analysis(raw, self._units) for raw in found]

    def analyze(self, block: Block, **options: Any) -> Analysis:
        """Analyzes one block, with the options of `regions`."""
        analyses = self.regions(block, **options)
        if len(analyses) != 1:
            raise InputError(f"the source has {len(analyses)} regions; use Simulator.regions")
        return analyses[0]

    def batch(
        self, blocks: Iterable[str | bytes], **settings: Unpack[Settings]
    ) -> list[Summary | Error]:
        """Summarizes many blocks at C's speed. A block that fails gives its error, unraised."""
        if isinstance(blocks, str | bytes):
            raise TypeError("a batch is a list of blocks; for one, use Simulator.analyze")
        return self._model.summarize(tuple(blocks), _checked(settings))

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulator, (self.target,)

    def __repr__(self) -> str:
        return f"<kernwright.sim.Simulator of {self.target.cpu}>"


@lru_cache(maxsize=16)
def _shared(target: Target) -> Simulator:
    return Simulator(target)


def simulate(block: Block, target: Spec | None = None, **options: Any) -> Analysis:
    """Analyzes one block on one CPU, with the options of `Simulator.regions`."""
    return _shared(choose(target)).analyze(block, **options)
