"""A kernel as a primitive of JAX's, so that `grad`, `vmap` and the like apply from outside.

Each rule transforms the kernel's jaxpr into another kernel. XLA computes none of it.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from .kernel import PLATFORM, Kernel, struct_of

call = core.Primitive("kernwright")
call.multiple_results = True
call.def_impl(lambda *values, kernel: kernel(values))
call.def_abstract_eval(lambda *_, kernel: kernel.closed.out_avals)


def _with(values: Sequence[Any], positions: Sequence[int], others: Sequence[Any]) -> list[Any]:
    replaced = dict(zip(positions, others, strict=True))
    return [replaced.get(i, value) for i, value in enumerate(values)]


def _batch(values: Sequence[Any], axes: Sequence[int | None], *, kernel: Kernel) -> Any:
    key = ("vmap", tuple(axes), tuple(jnp.shape(value) for value in values))
    batched = kernel.derive(key, jax.vmap(kernel.evaluate, tuple(axes)), values)
    results = call.bind(*values, kernel=batched)
    return results, [0] * len(results)


def _differentiate(primals: Sequence[Any], tangents: Sequence[Any], *, kernel: Kernel) -> Any:
    moving = tuple(i for i, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero))
    avals = kernel.closed.out_avals
    inexact = [i for i, aval in enumerate(avals) if jnp.issubdtype(aval.dtype, jnp.inexact)]
    count = len(primals)

    def push(*values: Any) -> list[Any]:
        def function(*changed: Any) -> list[Any]:
            results = kernel.evaluate(*_with(values[:count], moving, changed))
            return [results[i] for i in inexact]

        return list(jax.jvp(function, [values[i] for i in moving], list(values[count:]))[1])

    values = [*primals, *(tangents[i] for i in moving)]
    pushed = call.bind(*values, kernel=kernel.derive(("jvp", moving), push, values))
    zeros = [ad.Zero(aval.to_tangent_aval()) for aval in avals]
    return call.bind(*primals, kernel=kernel), _with(zeros, inexact, pushed)


def _transpose(cotangents: Sequence[Any], *operands: Any, kernel: Kernel) -> list[Any]:
    linear = tuple(i for i, operand in enumerate(operands) if ad.is_undefined_primal(operand))
    known = [i for i in range(len(operands)) if i not in linear]
    nothing, avals = [None] * len(operands), kernel.closed.in_avals

    def pull(*values: Any) -> Any:
        fixed = _with(nothing, known, values[: len(known)])
        origin = [ad.zeros_like_aval(avals[i]) for i in linear]
        _, pullback = jax.vjp(lambda *x: kernel.evaluate(*_with(fixed, linear, x)), *origin)
        return pullback(list(values[len(known) :]))

    values = [*(operands[i] for i in known), *map(ad.instantiate_zeros, cotangents)]
    pulled = call.bind(*values, kernel=kernel.derive(("transpose", linear), pull, values))
    return _with(nothing, linear, pulled)


def _lower(context: Any, *operands: Any, kernel: Kernel) -> Any:
    """Inside another kernel it is inlined; inside a program of XLA's it is called back."""

    def call_back(*values: Any) -> Any:
        types = [struct_of(aval) for aval in kernel.closed.out_avals]
        return jax.pure_callback(lambda *arrays: kernel(arrays), types, *values)

    inline = tuple(context.module_context.platforms) == (PLATFORM,)
    return mlir.lower_fun(kernel.evaluate if inline else call_back)(context, *operands)


batching.primitive_batchers[call] = _batch
ad.primitive_jvps[call] = _differentiate
ad.primitive_transposes[call] = _transpose
mlir.register_lowering(call, _lower)
