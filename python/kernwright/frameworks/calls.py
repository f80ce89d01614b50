"""The kernels behind an adapter's function, for `profile`, `explain`, `verify` and `export`.

Which kernel serves a call depends on its arguments, and in PyTorch on guards that only PyTorch can
evaluate. So the function is called once, and the adapters tell what they ran.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._core import Function
from ..errors import UsageError


class Program(NamedTuple):
    """MLIR, and the values of its external globals."""

    text: str
    weights: Mapping[str, Any]


class Call(NamedTuple):
    """One call of a compiled kernel."""

    function: Function
    arguments: tuple[Any, ...]
    standalone: Callable[[], Program]  # the same work, for a caller that has no adapter


# For each thread that is inside `kernels`, its calls so far. Adapters test this before they `note`.
recording: dict[int, list[Call]] = {}


def note(call: Call) -> None:
    recording.get(threading.get_ident(), []).append(call)


def kernels(function: Callable[..., object], /, *args: object, **kwargs: object) -> list[Call]:
    """Calls the function once, and gives the kernels that it ran, each with its own arguments."""
    thread = threading.get_ident()
    calls = recording[thread] = []
    try:
        function(*args, **kwargs)
    finally:
        del recording[thread]
    if not calls:
        raise UsageError(
            "the function ran no kernel of Kernwright's; give one from kernwright.jax.jit or "
            'torch.compile(..., backend="kernwright")'
        )
    return calls


def only_kernel(function: Callable[..., object], arguments: Iterable[object]) -> Call:
    calls = kernels(function, *arguments)
    if len(calls) > 1:
        raise UsageError(
            f"the function runs {len(calls)} kernels, and this takes one. kernwright.kernels lists "
            "them; torch.compile(..., fullgraph=True) tells what splits a graph"
        )
    return calls[0]
