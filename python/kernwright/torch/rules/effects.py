"""Assertions and random numbers, which need the host."""

from typing import Any

import torch

from ..tracer import Refused, Tensor, aten, current, rule
from .types import check_placement

# These read only the shape and the type of a tensor that they are given.
_DRAWS = {
    *(aten.rand, aten.randn, aten.randint, aten.randperm),
    *(aten.rand_like, aten.randn_like, aten.randint_like.default, aten.randint_like.low_dtype),
    *(aten.bernoulli.p, aten.uniform, aten.normal_functional, aten.normal.float_float, aten.random),
    *(aten.exponential, aten.cauchy, aten.geometric, aten.log_normal),
}


@rule(*_DRAWS)
def _draw(operation: Any, *args: Any, **settings: Any) -> Tensor:
    """From PyTorch's own generator, so that a seed means what it does in eager mode."""
    check_placement(settings)
    tracer, host = current(), current().host
    like = tracer.predict(operation, *args, **settings)
    if isinstance(args[0], torch.Tensor):
        args = host.call(torch.empty, list(args[0].shape), dtype=args[0].dtype), *args[1:]
    return tracer.add_input(like, host.call(operation, *args, **settings))


@rule(aten.bernoulli.default, aten.bernoulli.Tensor)
def _bernoulli(_: Any, x: Tensor, chances: Tensor | None = None, **settings: Any) -> Tensor:
    chances = x if chances is None else chances
    _assert(None, ((chances >= 0) & (chances <= 1)).all(), "a probability is not from 0 to 1")
    dtype = torch.promote_types(chances.dtype, torch.float32)
    return (torch.rand(x.shape, dtype=dtype, **settings) < chances).to(x.dtype)


@rule(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def _normal(operation: Any, mean: Any, deviation: Any = 1, **settings: Any) -> Tensor:
    like = current().predict(operation, mean, deviation)
    return torch.randn(like.shape, dtype=like.dtype, **settings) * deviation + mean


@rule(aten.native_dropout.default)
def _dropout(_: Any, x: Tensor, chance: float, train: bool | None) -> Any:
    if train is False:
        return x, torch.ones_like(x, dtype=torch.bool)
    kept = aten.bernoulli.p(torch.empty_like(x, dtype=torch.bool), 1 - chance)
    return x * kept * (0 if chance == 1 else 1 / (1 - chance)), kept


@rule(aten._assert_async.default, aten._assert_async.msg)
def _assert(_: Any, holds: Tensor, message: str = "an assertion failed") -> None:
    current().checks.append((holds.bool().view([]), message))


@rule(aten._linalg_check_errors.default)
def _check_factors(_: Any, info: Tensor, name: str, **__: Any) -> None:
    _assert(None, (info == 0).all(), f"{name}: the factorization could not be completed")


@rule(aten._assert_scalar.default)
def _assert_number(_: Any, holds: Any, message: str) -> None:
    current().host.check(holds, message)


@rule(aten._assert_tensor_metadata, aten.sym_constrain_range, aten.sym_constrain_range_for_size)
def _hint(*_: Any, **__: Any) -> None:
    """Tracing has made sure of it, or an assertion follows."""


@rule(aten._local_scalar_dense.default)
def _item(*_: Any) -> None:
    raise Refused("Python would need a number that the kernel computes")
