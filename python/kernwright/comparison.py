"""Whether a new version of a kernel is faster than the old, and what changed.

>>> comparison = kernwright.compare("old.mlir", "new.mlir", a, b)
>>> comparison.ratio, comparison.interval
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import _core
from .errors import UsageError
from .explanation import _arguments, _subject
from .timing import _check

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .options import Options, Source


@dataclass(frozen=True)
class Comparison:
    """It prints as `kernwright compare` does, and has the fields of its JSON."""

    old: dict[str, Any]  # file, function, and the seconds of a call
    new: dict[str, Any]
    ratio: float  # the new time over the old
    interval: list[float]  # of that, with 99% confidence
    rounds: int
    verdict: str  # "faster", "slower" or "same"
    failed: bool  # by `fail_if_slower`
    agreement: str  # "identical", "close", "differ" or "uncompared"
    results: str  # that in words
    loops: list[dict[str, Any]] | None  # that changed; None if they were not compared
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text.rstrip()


def compare(
    old: Source | Callable[..., object],
    new: Source | Callable[..., object],
    *arguments: object,
    seconds: float = 1.0,
    samples: int = 0,
    seed: int = 0,
    loops: bool = True,
    fail_if_slower: float | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Times two kernels by turns: sources, exports, or functions, each with its own options.

    Each gets a copy of the `arguments`. Those are values, or else strings as `--in` takes them;
    with none, they are random. `samples` fixes the number of rounds, in place of `seconds`.
    `fail_if_slower` is the percentage from which the result is `failed`.
    """
    _check(seconds, "samples", samples)
    if fail_if_slower is not None and not fail_if_slower >= 0:
        raise UsageError(f"fail_if_slower is {fail_if_slower}, not a percentage")
    before, values = _subject(old, arguments, options)
    after, _ = _subject(new, arguments, options)
    allowed = float("inf") if fail_if_slower is None else fail_if_slower
    inputs, call = _arguments(before, values)
    text, fields = _core.compare(
        before, after, inputs, call, seed, seconds, samples, loops, allowed
    )
    return Comparison(**json.loads(fields), text=text)
