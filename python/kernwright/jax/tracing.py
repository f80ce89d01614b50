"""`jit`: a trace and a kernel for each new signature of a function."""

from __future__ import annotations

import contextvars
import functools
import inspect
import types
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, Unpack

import jax
import numpy as np
from jax._src.config import trace_context
from jax.extend import core
from jaxlib._jax import ArrayImpl

from ..errors import ArgumentError, UsageError
from . import primitive
from .kernel import Kernel

if TYPE_CHECKING:
    from ..options import Options

_flatten = jax.tree_util.default_registry.flatten
_inside = contextvars.ContextVar("inside a trace of ours", default=False)
_LEAF = jax.tree.structure(0)


def _is_flat(tree: Any, fixed: tuple[Any, ...]) -> bool:
    """Whether a call has only arrays, by position."""
    return not fixed and tree == _flatten(((0,) * tree.num_leaves, {}))[1]


def _no_shortcut(_: tuple[Any, ...]) -> None:
    return None


def _static_parameters(
    function: Callable[..., Any],
    numbers: int | Iterable[int] | None,
    names: str | Iterable[str] | None,
) -> frozenset[int | str]:
    """Positions and names. As in JAX, either kind is inferred when only the other is given."""
    given: list[int | str] = [numbers] if isinstance(numbers, int) else [*(numbers or ())]
    given += [names] if isinstance(names, str) else names or ()
    if not given:
        return frozenset()
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a builtin
        return frozenset(given)
    is_open = any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)
    known = {*range(-len(parameters), len(parameters)), *(p.name for p in parameters)}
    if not is_open and (unknown := [static for static in given if static not in known]):
        raise UsageError(f"the function has no parameter {unknown[0]!r} to make static")
    for i, parameter in enumerate(parameters if numbers is None or names is None else ()):
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD and {i, parameter.name} & {*given}:
            given += [i, parameter.name]
    return frozenset(given)


class Jitted:
    """What `jit` gives."""

    def __init__(
        self, function: Callable[..., Any], static: frozenset[int | str], options: Options
    ) -> None:
        if not callable(function):
            raise ArgumentError(f"jit takes a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._static, self._options = function, static, options
        self._kernels: dict[Hashable, tuple[Kernel, Any]] = {}
        self._shortcut: Callable[[tuple[Any, ...]], Any] = _no_shortcut

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not kwargs and (result := self._shortcut(args)) is not None:
            return result
        fixed: tuple[Any, ...] = ()
        if self._static:
            args, kwargs, fixed = self._split(args, kwargs)
        leaves, tree = _flatten((args, kwargs))
        key, arrays = [tree, fixed, trace_context()], []
        for leaf in leaves:
            if type(leaf) is not ArrayImpl:
                break
            key.append(leaf.aval)
            arrays.append(np.asarray(leaf))
        else:
            if found := self._kernels.get(tuple(key)):
                if self._shortcut is _no_shortcut and found[1] == _LEAF and _is_flat(tree, fixed):
                    self._shortcut = found[0].shortcut(key[2], key[3:])
                return found[1].unflatten(found[0].run(arrays))
        return self._call_slowly(leaves, tree, fixed)

    def _split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any, Any]:
        """The arguments with None for the static ones, and those with their places."""
        static, count = self._static, len(args)
        fixed: dict[int | str, Any] = {
            i: value for i, value in enumerate(args) if i in static or i - count in static
        }
        fixed |= {name: kwargs.pop(name) for name in sorted(kwargs) if name in static}
        for place, value in fixed.items():
            try:
                hash(value)
            except TypeError as error:
                raise ArgumentError(f"the static argument {place!r} has no hash: {error}") from None
        others = tuple(None if i in fixed else value for i, value in enumerate(args))
        return others, kwargs, tuple((place, type(value), value) for place, value in fixed.items())

    def _call_slowly(self, leaves: list[Any], tree: Any, fixed: tuple[Any, ...]) -> Any:
        key = (tree, fixed, trace_context(), *map(jax.typeof, leaves))
        if _inside.get() or key not in self._kernels:
            closed, result_tree = self._trace(leaves, tree, fixed)
            if _inside.get():
                return result_tree.unflatten(core.jaxpr_as_fun(closed)(*leaves))
            if any(isinstance(constant, jax.core.Tracer) for constant in closed.consts):
                # It has captured values of an enclosing trace, so it serves this call alone.
                values = [*closed.consts, *leaves]
                count = len(closed.consts)
                opened = jax.make_jaxpr(
                    lambda *x: jax.core.eval_jaxpr(closed.jaxpr, x[:count], *x[count:])
                )(*values)
                kernel = Kernel(opened, self._options)
                return result_tree.unflatten(primitive.call.bind(*values, kernel=kernel))
            self._kernels[key] = Kernel(closed, self._options), result_tree
        kernel, result_tree = self._kernels[key]
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return result_tree.unflatten(primitive.call.bind(*leaves, kernel=kernel))
        return result_tree.unflatten(kernel(leaves))

    def _trace(self, leaves: list[Any], tree: Any, fixed: tuple[Any, ...]) -> tuple[Any, Any]:
        places = {place: value for place, _, value in fixed}
        named = {place: value for place, value in places.items() if isinstance(place, str)}

        @functools.wraps(self._function, updated=())
        def function(*args: Any, **kwargs: Any) -> Any:
            positional = (places.get(i, value) for i, value in enumerate(args))
            return self._function(*positional, **kwargs, **named)

        args, kwargs = tree.unflatten(leaves)
        token = _inside.set(True)
        try:
            closed, results = jax.make_jaxpr(function, return_shape=True)(*args, **kwargs)
        finally:
            _inside.reset(token)
        return closed, jax.tree.structure(results)

    def clear_cache(self) -> None:
        """Forgets the traces and kernels so far."""
        self._kernels.clear()
        self._shortcut = _no_shortcut

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """As a decorator it has taken its function's name, and so must go by that name."""
        name = getattr(self, "__qualname__", "")
        if getattr(inspect.getmodule(self._function), name, None) is self:
            return name
        return Jitted, (self._function, self._static, self._options)


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    donate_argnums: int | Iterable[int] | None = None,
    donate_argnames: str | Iterable[str] | None = None,
    **options: Unpack[Options],
) -> Any:
    """As `jax.jit`, with the options of `kernwright.compile`. A donated argument is left intact."""

    def wrap(function: Callable[..., Any]) -> Jitted:
        static = _static_parameters(function, static_argnums, static_argnames)
        return Jitted(function, static, options)

    return wrap if function is None else wrap(function)
