"""LLVM's optimizer alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .module import emit

if TYPE_CHECKING:
    from typing import Unpack

    from .options import Options, Source


class Optimized(NamedTuple):
    """LLVM IR as text. It prints as that."""

    ir: str
    remarks: list[str]  # what LLVM printed, a line each

    def __str__(self) -> str:
        return self.ir


def optimize(source: Source, *, remarks: bool = False, **options: Unpack[Options]) -> Optimized:
    """Optimizes LLVM IR at a `level`, or by `passes` as `opt -passes` takes them.

    With `remarks`, it also tells why each loop was or was not vectorized.
    """
    output = emit(source, "opt-remarks" if remarks else "opt", **options)
    ir, _, printed = output.decode(errors="replace").partition("\0")
    return Optimized(ir, printed.splitlines())
