"""Special functions that MLIR lacks. They compute in f64, where short series are exact enough."""

import math
from typing import Any

import torch

from ..tracer import Tensor, aten, rule
from .pointwise import floating
from .types import parts, widened

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)  # B2, B4 and so on
_SHIFT = 10  # Stirling's series is good to 1e-15 from here on


def _series(z: Tensor, coefficients: list[float]) -> Tensor:
    """In the powers of 1 / z^2, from the 0th."""
    square, total = 1 / (z * z), torch.zeros_like(z)
    for coefficient in reversed(coefficients):
        total = total * square + coefficient
    return total


def _half_turn(x: Tensor) -> Tensor:
    """pi * x, less a multiple of pi."""
    return math.pi * (x - x.round())


@rule(aten.lgamma.default)
def _lgamma(_: Any, given: Tensor) -> Tensor:
    x = widened(given).double()
    y = torch.where(x < 0, 1 - x, x)
    is_small = y < _SHIFT
    z = torch.where(is_small, y + _SHIFT, y)
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    value = (z - 0.5) * (z.log() - 1) + (math.log(2 * math.pi) - 1) / 2 + _series(z, terms) / z
    rising = math.prod((y + k for k in range(1, _SHIFT)), start=y.abs())
    value = torch.where(is_small, value - torch.log(rising), value)
    value = torch.where(x < 0, (math.pi / _half_turn(x).sin().abs()).log() - value, value)
    value = torch.where((x == 1) | (x == 2), 0, value)
    return torch.where(x.isinf(), math.inf, value).to(floating(given.dtype))


@rule(aten.digamma.default)
def _digamma(_: Any, given: Tensor) -> Tensor:
    x = widened(given).double()
    y = torch.where(x < 0, 1 - x, x)
    z, terms = y + _SHIFT, [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)]
    value = z.log() - 0.5 / z - _series(z, terms) / (z * z)
    value = value - sum((1 / (y + k) for k in range(1, _SHIFT)), start=1 / y)
    reflected = torch.where(x == x.round(), math.nan, value - math.pi / _half_turn(x).tan())
    return torch.where(x < 0, reflected, value).to(floating(given.dtype))


@rule(aten.erfinv.default)
def _erfinv(_: Any, given: Tensor) -> Tensor:
    """Halley's steps, from a closed form that is within a percent."""
    x = widened(given).double()
    size, logarithm = x.abs(), torch.log1p(-x.abs()) + torch.log1p(x.abs())
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    y = ((middle * middle - logarithm / 0.147).sqrt() - middle).clamp(min=0).sqrt()
    for _ in range(3 if given.dtype == torch.float64 else 2):
        error = torch.where(size < 0.5, y.erf() - size, (1 - size) - y.erfc())
        step = error * (y * y).exp() * (math.sqrt(math.pi) / 2)
        y = y - step / (1 + y * step)
    return torch.where(size == 1, math.inf, y).copysign(x).to(floating(given.dtype))


@rule(aten.angle.default)
def _angle(_: Any, x: Tensor) -> Tensor:
    if x.is_complex():
        return torch.atan2(*reversed(parts(x)))
    return torch.where(x != x, x, (x < 0).to(floating(x.dtype)) * math.pi)
