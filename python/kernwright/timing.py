"""Timing a function, and finding where its time goes."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import _core
from .errors import UsageError
from .frameworks.calls import resolve


class Timing(NamedTuple):
    """The times of one checked call, without Python's share."""

    min_seconds: float
    median_seconds: float
    mean_seconds: float
    max_seconds: float
    spread: float  # the distance between the quartiles, as a share of the median
    samples: int
    calls: int
    device_seconds: float  # these three are 0 unless the function launches kernels on a device
    transfer_seconds: float
    submit_seconds: float


class Hotspot(NamedTuple):
    """A source line, an instruction or a stack, with its share of a profile."""

    share: float  # of the time, from 0 to 1
    samples: int
    function: str | None
    file: str | None
    line: int
    column: int
    address: int  # of an instruction
    stack: str | None  # "main (a.mlir:9);inner (a.mlir:3)", as flame graphs take it


class Layer(NamedTuple):
    """One operation of a model, with those that were fused into it. Figures are for one call."""

    file: str | None
    line: int
    operation: str
    weight: str  # the name of the largest that it reads, or ""
    shapes: str  # "128x384, 384x1536 -> 128x1536"
    fused: int
    shares_code: bool  # with an earlier, equal layer
    runs: float
    seconds: float
    share: float  # of the time, from 0 to 1
    flops: float  # 0 if there are none, or a size is not known
    share_of_peak: float


class Profile(NamedTuple):
    """Each list of hotspots has the hottest first. A model prints as the table of its layers."""

    lines: list[Hotspot]
    instructions: list[Hotspot]
    stacks: list[Hotspot]
    samples: int
    calls: int
    seconds_per_call: float
    layers: Sequence[Layer] = ()  # in the order in which they run; empty unless it is a model
    table: str = ""

    def __str__(self) -> str:
        if self.layers:
            return self.table.rstrip()
        rows = (f"{spot.share:6.1%}  {spot.file}:{spot.line}" for spot in self.lines)
        return _core.printable("\n".join(rows))


def _check(seconds: float, name: str, count: int) -> None:
    if not 0 < seconds < float("inf"):
        raise UsageError(f"seconds is {seconds}, not a number above 0")
    if not 0 <= count < 2**32:
        raise UsageError(f"{name} is {count}, not a count")


def profile(
    function: Callable[..., object], *arguments: object, seconds: float = 1.0, frequency: int = 500
) -> Profile:
    """Calls the function again and again, and samples every thread `frequency` times a second."""
    _check(seconds, "frequency", frequency)
    found = _core.profile(*resolve(function, arguments), seconds, frequency)
    lines, instructions, stacks = ([Hotspot(*spot) for spot in spots] for spots in found[:3])
    layers = [Layer(**fields) for fields in json.loads(found[6])]
    return Profile(lines, instructions, stacks, *found[3:6], layers, found[7])


def bench(
    function: Callable[..., object], *arguments: object, seconds: float = 0.5, samples: int = 0
) -> Timing:
    """Warms up, then calls the function for so many `seconds`, or else for so many `samples`."""
    _check(seconds, "samples", samples)
    return Timing(*_core.bench(*resolve(function, arguments), seconds, samples))
