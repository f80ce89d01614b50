"""A jaxpr, compiled for the types of its inputs, and called with JAX's arrays."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax._src import config, source_info_util
from jax._src.interpreters.mlir import (
    LoweringParameters,
    aval_to_ir_type,
    custom_call,
    refine_polymorphic_shapes,
)
from jax.extend import core
from jaxlib._jax import ArrayImpl, batched_device_put
from jaxlib.mlir import ir

from .._core import Function
from ..frameworks import calls, mlir
from . import stablehlo

if TYPE_CHECKING:
    from ..options import Options

_LEAST_WEIGHT = 1024  # in bytes; what is smaller stays in the text, where it can be folded

# With a platform of our own, JAX writes no calls to LAPACK or to XLA's runtime.
PLATFORM = "kernwright"

_OWN_LINE = re.compile(re.escape(f'"{os.path.dirname(__file__)}/') + r'\w+\.py":\d+:\d+')


class _Step(NamedTuple):
    equation: Any
    place: mlir.Place  # the user's line
    function: str  # JAX's own that the line calls, if the equation is a part of one


def _steps(jaxpr: Any, outer: mlir.Place = mlir.NOWHERE, function: str = "") -> Iterator[_Step]:
    """Inner equations come first."""
    for equation in jaxpr.eqns:
        step = _Step(equation, outer, function)
        if frame := source_info_util.user_frame(equation.source_info.traceback):
            step = _Step(equation, (frame.file_name, frame.start_line, frame.start_column), "")
        called = step.function or str(equation.params.get("name", "")).lstrip("_")
        for inner in core.jaxprs_in_params(equation.params):
            yield from _steps(inner, step.place, called)
        yield step


def _refusal(step: _Step, reason: str) -> Any:
    name = step.equation.primitive.name
    within = f", which {step.function} uses," if step.function not in ("", name) else ""
    return mlir.refusal(f"JAX's '{name}'{within} {reason}", step.place)


def _is_key(value: Any) -> bool:
    return bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def _is_weight(constant: Any) -> bool:
    plain = isinstance(constant, np.ndarray | jax.Array) and not _is_key(constant)
    return plain and constant.nbytes >= _LEAST_WEIGHT and constant.dtype != np.complex128


def _platform_for(exports: Sequence[Any]) -> str:
    """An exported function can be called only on a platform that it was exported for."""
    offered: Sequence[str] = exports[0].platforms if exports else [PLATFORM]
    return next(name for name in (PLATFORM, "cpu", *offered) if name in offered)


def _call_lu(context: Any, matrices: Any) -> Any:
    """The compiler has XLA's call. JAX's own loop would work on a whole block for each column."""
    types = [aval_to_ir_type(context.module_context, aval) for aval in context.avals_out]
    return custom_call("LuDecomposition", result_types=types, operands=[matrices]).results


_RULES = LoweringParameters(override_lowering_rules=((jax.lax.linalg.lu_p, _call_lu),))


def _to_stablehlo(function: Callable[..., Any], avals: Sequence[Any], platform: str) -> Any:
    # With whole tracebacks, each new caller of a function would miss the cache.
    with config.include_full_tracebacks_in_locations(False):
        traced = jax.jit(function, keep_unused=True).trace(*map(struct_of, avals))
        lowered = traced.lower(lowering_platforms=(platform,), _private_parameters=_RULES)
        return lowered.compiler_ir()


def _fails_alone(equation: Any, platform: str) -> bool:
    """JAX's error names the operation that it lacks, which may be deep inside the user's."""
    parameters = equation.primitive.get_bind_params(equation.params)
    try:
        function = functools.partial(equation.primitive.bind, **parameters)
        _to_stablehlo(function, [operand.aval for operand in equation.invars], platform)
    except (NotImplementedError, ValueError):
        return True
    return False


def _lower(function: Callable[..., Any], avals: Sequence[Any], jaxpr: Any) -> Any:
    steps = list(_steps(jaxpr))
    if jaxpr.effects and (effect := next((s for s in steps if s.equation.effects), None)):
        raise _refusal(effect, "has a side effect; a kernel can have none")
    exports = [s.equation.params["exported"] for s in steps if "exported" in s.equation.params]
    platform = _platform_for(exports)
    try:
        module = _to_stablehlo(function, avals, platform)
    except (NotImplementedError, ValueError) as error:
        only_xla = isinstance(error, NotImplementedError) and f"platform {platform}" in str(error)
        why = "JAX has it only in XLA's libraries" if only_xla else error
        if step := next((s for s in steps if _fails_alone(s.equation, platform)), None):
            raise _refusal(step, f"cannot be converted: {why}") from None
        raise mlir.refusal(f"the function cannot be converted: {why}", mlir.NOWHERE) from error
    if any(exported.uses_global_constants for exported in exports):
        module = refine_polymorphic_shapes(module)
    mark_as_jax(module.operation)
    return module.operation


def mark_as_jax(module: Any) -> None:
    """JAX means a scatter to drop a whole window where StableHLO drops only the part outside."""
    module.attributes["kernwright.whole_windows"] = ir.UnitAttr.get(module.context)


def struct_of(aval: Any) -> Any:
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)


def convert(closed: Any) -> calls.Program:
    """A closed jaxpr as MLIR. The large arrays that it has captured become weights."""
    captured = {i: constant for i, constant in enumerate(closed.consts) if _is_weight(constant)}

    def main(*values: Any) -> Any:
        given = dict(zip(captured, values, strict=False))
        constants = [given.get(i, constant) for i, constant in enumerate(closed.consts)]
        return jax.core.eval_jaxpr(closed.jaxpr, constants, *values[len(captured) :])

    avals = [closed.jaxpr.constvars[i].aval for i in captured]
    module = _lower(main, [*avals, *closed.in_avals], closed.jaxpr)
    stablehlo.lower(module)
    # JAX takes a NumPy array's value as of the trace. Its own arrays never change.
    weights = {
        f"constant{i}": (np.asarray if isinstance(value, jax.Array) else np.array)(
            value, aval.dtype, order="C"
        )
        for i, (value, aval) in enumerate(zip(captured.values(), avals, strict=True))
    }
    origin = closed.jaxpr.debug_info
    file, line = origin.func_filename or "<jax>", origin.func_lineno or 1
    entry = ir.SymbolTable(module)["main"].operation
    entry.location = ir.Location.file(file, line, 0, module.context)
    mlir.make_weights(ir, module, dict(enumerate(weights)))
    # JAX puts constants and results at the line that asked for the trace, which is one of ours.
    place = f"{ir.StringAttr.get(file, module.context)}:{line}:0"
    text = _OWN_LINE.sub(lambda _: place, mlir.text_of(module))
    return calls.Program(text, weights)


def _reader(aval: Any) -> Callable[[Any], Any]:
    """What makes a value of that type into a NumPy array, in place if it is one of JAX's."""
    if _is_key(aval):
        return lambda key: np.asarray(jax.random.key_data(key))
    if aval.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(aval.shape, bool)
    return functools.partial(np.asarray, dtype=aval.dtype)


def _writer(aval: Any) -> Callable[[Any], Any]:
    """What makes a kernel's result into JAX's array of that type, with no copy."""
    if aval.dtype == jax.dtypes.float0:
        return lambda _: np.zeros(aval.shape, aval.dtype)
    if _is_key(aval):
        write = _writer(jax.eval_shape(jax.random.key_data, struct_of(aval)))
        return lambda data: jax.random.wrap_key_data(write(data), dtype=aval.dtype)
    # jax.device_put ends in the same call, after checks that cost five times as much.
    devices = jax.local_devices(backend="cpu")[:1]
    sharding = jax.sharding.SingleDeviceSharding(devices[0])
    plain = jax.core.ShapedArray(aval.shape, aval.dtype, weak_type=aval.weak_type)
    return lambda data: batched_device_put(plain, sharding, [data], devices, False)


class Kernel:
    """It takes and gives flat lists, and is compiled at its first call."""

    def __init__(self, closed: Any, options: Options) -> None:
        self.closed, self.options = closed, options
        self.evaluate = core.jaxpr_as_fun(closed)
        self._readers = [_reader(aval) for aval in closed.in_avals]
        self._writers = [_writer(aval) for aval in closed.out_avals]
        self._derived: dict[Hashable, Kernel] = {}

    @functools.cached_property
    def _compiled(self) -> tuple[Function, calls.Program]:
        program = convert(self.closed)
        return calls.load(program, self.options), program

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        return self.run([read(value) for read, value in zip(self._readers, values, strict=True)])

    def run(self, arrays: Sequence[Any]) -> list[Any]:
        function, program = self._compiled
        if calls.recording:
            calls.note(calls.Call(function, tuple(arrays), lambda: program))
        results, writers = function(*arrays), self._writers
        if len(writers) == 1:
            return [writers[0](results)]
        return [write(result) for write, result in zip(writers, results or (), strict=True)]

    def shortcut(self, context: Any, avals: Sequence[Any]) -> Callable[[tuple[Any, ...]], Any]:
        """For arrays of those types and one result; it gives None for any other call.

        Making the result's array takes most of what a whole call of `jax.jit` does.
        """
        function, (write,), count = self._compiled[0], self._writers, len(avals)
        recording, asarray, trace_context = calls.recording, np.asarray, config.trace_context

        def call(args: tuple[Any, ...]) -> Any:
            if len(args) != count or recording or trace_context() != context:
                return None
            arrays: list[Any] = []
            for x in args:
                if type(x) is not ArrayImpl or x.aval is not avals[len(arrays)]:
                    return None
                arrays.append(asarray(x))
            return write(function(*arrays))

        return call

    def derive(self, key: Hashable, function: Callable[..., Any], values: Sequence[Any]) -> Kernel:
        """The kernel for a transformation of this one, which `key` tells from the others."""
        if key not in self._derived:
            types = [struct_of(jax.typeof(value)) for value in values]
            self._derived[key] = Kernel(jax.make_jaxpr(function)(*types), self.options)
        return self._derived[key]
