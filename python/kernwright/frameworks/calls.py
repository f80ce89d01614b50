"""The kernels behind an adapter's function, for `profile`, `explain`, `verify` and `export`.

Which kernel serves a call depends on its arguments, and in PyTorch on guards that only PyTorch can
evaluate. So the function is called once, and the adapters tell what they ran.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import module
from .._core import Function
from ..errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from ..options import Options


class Program(NamedTuple):
    """MLIR, and the values of its external globals."""

    text: str
    weights: Mapping[str, Any]


def load(program: Program, options: Options) -> Function:
    """Compiles it, and gives its @main."""
    weights: Any = {"weights": program.weights} if program.weights else {}
    return module.compile(program.text, **options, **weights)["main"]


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
    if isinstance(function, Function):
        raise UsageError("this is a kernel already, and not an adapter's function")
    if not callable(function):
        raise TypeError(f"expected a kernwright.Function, not {type(function).__name__}")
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


def resolve(
    function: Callable[..., object], arguments: tuple[object, ...]
) -> tuple[Function, tuple[object, ...]]:
    """The kernel of an adapter's function, with its own arguments; or else what was given."""
    if isinstance(function, Function):
        return function, arguments
    return only_kernel(function, arguments)[:2]


def code_of(function: Function) -> Any:
    return function.__reduce__()[1][0]


def origin(function: Function) -> tuple[bytes, bytes, dict[str, Any]]:
    """The source, its name and the options that make this function alone."""
    code = code_of(function)
    content = code.object() if code.source is None else code.source
    return content, code.name, {**code.options, "entries": [function.__name__]}


def standalone(
    function: Callable[..., object], arguments: Iterable[object]
) -> tuple[bytes, bytes, dict[str, Any]]:
    """As `origin`, for an adapter's function too, in the form that needs no adapter."""
    if isinstance(function, Function):
        return origin(function)
    call = only_kernel(function, arguments)
    code = code_of(call.function)
    text, weights = call.standalone()
    return text.encode(), code.name, code.given | {"weights": module._split_weights(weights)}


class AdaptedModule(module.Module):
    """A module whose one function, `main`, is Python that chooses or prepares its kernel."""

    def __getitem__(self, name: str) -> Any:
        if name != "main":
            raise NotFoundError(f"the module has no function @{name}, only @main")
        return self.main

    def __iter__(self) -> Iterator[str]:
        return iter(["main"])

    def __len__(self) -> int:
        return 1

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.main(*args, **kwargs)

    def __repr__(self) -> str:
        return "<kernwright.Module: main>"
