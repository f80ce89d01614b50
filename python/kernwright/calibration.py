"""Measuring this CPU's instructions, for `predict` and `explain`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from . import _core


class Calibration(NamedTuple):
    """What `calibrate` measured."""

    table: str  # the text of its file
    forms: int
    disturbed: float  # the share of the times that were taken while other work shared the core
    path: Path | None  # where it was stored


def calibrate(
    forms: str | None = None,
    *,
    store: bool = True,
    progress: Callable[[int, int], object] | None = None,
) -> Calibration:
    """Measures this x86 CPU, and stores the table for all later predictions.

    `forms` is a pattern of LLVM's names, such as "VPERM* IMUL64rr". A table of only some forms is
    never stored. `progress` hears how many timings are done, of how many.
    """
    table, count, disturbed = _core.calibrate(forms, progress)
    path = _core.store_calibration(table.encode(), b"table") if store and not forms else None
    return Calibration(table, count, disturbed, Path(path) if path else None)


def install(file: str | os.PathLike[str]) -> Path:
    """Checks a table from this machine or another, and stores it. Gives its new path."""
    return Path(_core.store_calibration(Path(file).read_bytes(), os.fsencode(file)))
