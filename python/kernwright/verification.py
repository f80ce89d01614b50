"""Holding compiled code to what its source means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _core
from .frameworks.calls import kernels, origin
from .module import _open, _plain, _read

if TYPE_CHECKING:
    from typing import Unpack

    from .options import Options, Source


@dataclass(frozen=True)
class Verdict:
    """It is true if the code agrees. The fields after `numbers` tell of the first difference."""

    agrees: bool
    report: str  # all of this, in words
    calls: int  # that were compared
    numbers: int
    arguments: list[Any]
    output: str | None  # "result 1" or "argument 2"; None if the calls end differently
    element: list[int]
    location: _core.Location  # of the operation that computes that element, or that fails
    step: str | None  # the first step or pass after which the meaning differs

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        return self.report


def _subjects(
    source: Source | Callable[..., object], arguments: Iterable[Any] | None, options: Options
) -> Iterator[tuple[_core.Function, tuple[bytes, bytes], tuple[Any, ...], dict[str, Any]]]:
    """Each function to verify, with its source, its arguments and its options."""
    given, plain = () if arguments is None else tuple(arguments), _plain(options)
    if not callable(source):
        own = _read(source)
        code = _open(*own, plain)
        for function in [code.find(None)] if given else code.functions():
            yield function, own, given, plain
        return
    is_kernel = isinstance(source, _core.Function)
    found: Any = [(source, given)] if is_kernel else kernels(source, *given)
    for function, values, *_ in found:
        content, name, merged = origin(function)
        merged |= {key: plain[key] for key in options}
        yield _open(content, name, merged).find(function.__name__), (content, name), values, merged


def verify(
    source: Source | Callable[..., object],
    arguments: Iterable[Any] | None = None,
    *,
    against: Source | None = None,
    seed: int = 0,
    calls: int = 0,
    **options: Unpack[Options],
) -> Verdict:
    """Runs compiled code and the reference interpreter on the same arguments, and compares them.

    Arguments that are not given are random, in up to `calls` calls. Every entry is verified, and
    the first that differs gives the verdict; with `arguments`, only `main` or the one entry is.
    `source` may be a compiled function, or an adapter's, of which each kernel is verified.
    `against` is another version of the kernel, which must give the same results.
    """
    other = (b"", b"") if against is None else _read(against)
    verdicts = []
    for function, own, given, plain in _subjects(source, arguments, options):
        verdict = Verdict(*_core.verify(function, own, other, given, seed, calls, plain))
        if not verdict:
            return verdict
        verdicts.append(verdict)
    report = "\n".join(verdict.report for verdict in verdicts)
    counts = sum(v.calls for v in verdicts), sum(v.numbers for v in verdicts)
    return Verdict(True, report, *counts, [], None, [], (None, 0, 0), None)
