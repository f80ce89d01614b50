"""Operations on single elements."""

import math
from typing import Any

import torch

from ..tracer import Refused, Tensor, aten, emit, foreign, prims, rule
from .types import as_tensor, is_integer, parts, widened, wider

_FUNCTIONS = """exp expm1 log log1p log2 log10 sqrt rsqrt erf sigmoid
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"""
_ROUNDINGS = {aten.floor: "floor", aten.ceil: "ceil", aten.trunc: "trunc", aten.round: "roundeven"}
_PREDICATES = {aten.eq: 1, aten.gt: 2, aten.ge: 3, aten.lt: 4, aten.le: 5, aten.ne: 13}  # MLIR's
_LOGICAL = {
    aten.bitwise_and: aten.logical_and,
    aten.bitwise_or: aten.logical_or,
    aten.bitwise_xor: aten.logical_xor,
}


def floating(dtype: Any) -> Any:
    return torch.get_default_dtype() if is_integer(dtype) else dtype


def _common(a: Any, b: Any) -> Any:
    from_prims = torch._prims_common
    kind = from_prims.ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    return from_prims.elementwise_dtypes(a, b, type_promotion_kind=kind)[1]


def _operands(dtype: Any, *operands: Any) -> list[Tensor]:
    """In the type that computes `dtype`. A Python float is not rounded to 16 bits on the way."""
    is_exact = dtype.is_floating_point
    return [
        widened(as_tensor(x, dtype if torch.is_tensor(x) or not is_exact else wider(dtype)))
        for x in operands
    ]


def _mlir(name: str, dtype: Any, *operands: Any) -> Tensor:
    """MLIR's own operation, where torch-mlir has none or builds an inexact one."""
    same = list(torch.broadcast_tensors(*_operands(dtype, *operands)))
    return foreign(name, same, same[0].shape, same[0].dtype).to(dtype)


def _binary(operation: Any, dtype: Any, a: Any, b: Any) -> Tensor:
    return emit(operation, *_operands(dtype, a, b)).to(dtype)


def _pairs(dtype: Any, a: Any, b: Any) -> tuple[Tensor, ...]:
    return *parts(as_tensor(a, dtype)), *parts(as_tensor(b, dtype))


@rule(*(getattr(aten, name).default for name in _FUNCTIONS.split()))
def _function(operation: Any, x: Tensor) -> Tensor:
    if x.is_complex() and operation is aten.exp.default:
        real, imaginary = parts(x)
        sine = torch.where(imaginary == 0, imaginary, real.exp() * imaginary.sin())
        return torch.complex(real.exp() * imaginary.cos(), sine)
    return emit(operation, *_operands(floating(x.dtype), x)).to(floating(x.dtype))


@rule(aten.erfc.default, aten.exp2.default)
def _missing_function(operation: Any, x: Tensor) -> Tensor:
    return _mlir(f"math.{operation.overloadpacket.__name__}", floating(x.dtype), x)


@rule(*(packet.default for packet in _ROUNDINGS))
def _rounding(operation: Any, x: Tensor) -> Tensor:
    name = _ROUNDINGS[operation.overloadpacket]
    return x if is_integer(x.dtype) else _mlir(f"math.{name}", x.dtype, x)


@rule(aten.abs.default)
def _abs(operation: Any, x: Tensor) -> Tensor:
    return torch.hypot(*parts(x)) if x.is_complex() else emit(operation, widened(x)).to(x.dtype)


@rule(aten.neg.default, aten._neg_view)
def _neg(_: Any, x: Tensor) -> Tensor:
    if x.is_complex():
        return torch.view_as_complex(-torch.view_as_real(x))
    return 0 - x if is_integer(x.dtype) else emit(aten.neg.default, widened(x)).to(x.dtype)


@rule(aten._conj, aten._conj_physical, aten.conj_physical, prims.conj, prims.conj_physical)
def _conj(_: Any, x: Tensor) -> Tensor:
    return torch.complex(parts(x)[0], -parts(x)[1]) if x.is_complex() else x


@rule(aten.add.Tensor, aten.add.Scalar, aten.sub.Tensor, aten.sub.Scalar)
def _add(operation: Any, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    dtype, packet = _common(a, b), operation.overloadpacket
    if not isinstance(alpha, int | float) or alpha != 1:
        b = as_tensor(b, wider(dtype)) * alpha
        return packet(as_tensor(a, b.dtype), b).to(dtype)
    if dtype.is_complex:
        x, y, u, v = _pairs(dtype, a, b)
        return torch.complex(packet(x, u), packet(y, v))
    return _binary(packet.Tensor, dtype, a, b)


@rule(aten.mul.Tensor, aten.mul.Scalar)
def _mul(_: Any, a: Any, b: Any) -> Tensor:
    if (dtype := _common(a, b)).is_complex:
        x, y, u, v = _pairs(dtype, a, b)
        return torch.complex(x * u - y * v, x * v + y * u)
    return _binary(aten.mul.Tensor, dtype, a, b)


@rule(aten.div.Tensor, aten.div.Scalar)
def _div(_: Any, a: Any, b: Any) -> Tensor:
    if (dtype := floating(_common(a, b))).is_complex:
        x, y, u, v = _pairs(dtype, a, b)
        scale = torch.maximum(u.abs(), v.abs())  # or the squares would overflow
        is_zero = scale == 0
        u, v = torch.where(is_zero, 1, u / scale), torch.where(is_zero, 0, v / scale)
        size = (u * u + v * v) * scale
        return torch.complex((x * u + y * v) / size, (y * u - x * v) / size)
    return _binary(aten.div.Tensor, dtype, a, b)


@rule(aten.reciprocal.default)
def _reciprocal(operation: Any, x: Tensor) -> Tensor:
    """torch-mlir asserts that it is not zero."""
    return _div(operation, 1, x)


@rule(prims.div)
def _quotient(operation: Any, a: Any, b: Any) -> Tensor:
    if not is_integer(dtype := _common(a, b)):
        return _div(operation, a, b)
    return _mlir("arith.divsi", dtype, a, b)


@rule(aten.fmod.Tensor, aten.fmod.Scalar, prims.fmod)
def _fmod(_: Any, a: Any, b: Any) -> Tensor:
    dtype = _common(a, b)
    return _mlir(
        "arith.remsi" if is_integer(dtype) else "arith.remf", dtype, a, as_tensor(b, dtype)
    )


@rule(aten.remainder.Tensor, aten.remainder.Scalar, aten.remainder.Scalar_Tensor)
def _remainder(_: Any, a: Any, b: Any) -> Tensor:
    dtype = _common(a, b)
    a, b = as_tensor(a, dtype), as_tensor(b, dtype)
    rest = torch.fmod(a, b)
    return torch.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


@rule(aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar)
def _pow(_: Any, a: Any, b: Any) -> Tensor:
    dtype = _common(a, b)
    if isinstance(b, int | float) and b in (1, 2, 3, 4, -1, -2, 0.5, -0.5):
        x = as_tensor(a, wider(dtype))
        if abs(b) == 0.5:
            return (x.sqrt() if b > 0 else x.rsqrt()).to(dtype)
        power: Tensor = math.prod([x] * int(abs(b) - 1), start=x)
        return (power if b > 0 else 1 / power).to(dtype)
    if not is_integer(dtype):
        return _binary(aten.pow.Tensor_Tensor, dtype, a, b)
    a, b = _operands(dtype, a, b)  # PyTorch has 0 where MLIR would divide by zero
    return _mlir("math.ipowi", a.dtype, a, torch.where((a == 0) & (b < 0), 1, b)).to(dtype)


@rule(aten.atan2.default)
def _atan2(operation: Any, a: Tensor, b: Tensor) -> Tensor:
    return _binary(operation, floating(_common(a, b)), a, b)


@rule(aten.hypot.default)
def _hypot(_: Any, a: Tensor, b: Tensor) -> Tensor:
    dtype = _common(a, b)
    a, b = (x.abs() for x in _operands(dtype, a, b))
    large, small = torch.maximum(a, b), torch.minimum(a, b)
    length = torch.where(large == 0, 0, large * (1 + (small / large) ** 2).sqrt())
    return torch.where((a == math.inf) | (b == math.inf), math.inf, length).to(dtype)


@rule(aten.copysign.Tensor, aten.copysign.Scalar)
def _copysign(_: Any, a: Tensor, b: Any) -> Tensor:
    return _mlir("math.copysign", floating(_common(a, b)), a, b)


@rule(aten.signbit.default)
def _signbit(_: Any, x: Tensor) -> Tensor:
    return (x if is_integer(x.dtype) else _mlir("math.copysign", x.dtype, 1, x)) < 0


@rule(aten.sign.default)
def _sign(_: Any, x: Tensor) -> Tensor:
    return ((x > 0).to(torch.int8) - (x < 0).to(torch.int8)).to(x.dtype)


@rule(aten.maximum.default, aten.minimum.default)
def _extreme(operation: Any, a: Tensor, b: Any) -> Tensor:
    """torch-mlir loses a NaN."""
    dtype = _common(a, b)
    name = "max" if operation is aten.maximum.default else "min"
    return _mlir(f"arith.{name}{'si' if is_integer(dtype) else 'imumf'}", dtype, a, b)


@rule(aten.fmax.default, aten.fmin.default)
def _extreme_number(operation: Any, a: Tensor, b: Tensor) -> Tensor:
    pick = torch.maximum if operation is aten.fmax.default else torch.minimum
    return torch.where(a != a, b, torch.where(b != b, a, pick(a, b))).to(_common(a, b))


@rule(aten.relu.default)
def _relu(operation: Any, x: Tensor) -> Tensor:
    return emit(operation, widened(x)).to(x.dtype)


@rule(*_PREDICATES)
def _compare(operation: Any, a: Any, b: Any) -> Tensor:
    dtype, packet = _common(a, b), operation.overloadpacket
    if dtype.is_complex:
        x, y, u, v = _pairs(dtype, a, b)
        return (x == u) & (y == v) if packet is aten.eq else (x != u) | (y != v)
    a, b = widened(as_tensor(a, dtype)), widened(as_tensor(b, dtype))
    if is_integer(dtype):
        return emit(packet.Tensor, a, b)
    # torch-mlir forgets NaNs: it takes x == x to be true, and x != NaN to be false.
    same = list(torch.broadcast_tensors(a, b))
    predicate = f"{_PREDICATES[packet]} : i64"
    return foreign("arith.cmpf", same, same[0].shape, torch.bool, predicate=predicate)


@rule(aten.clamp.default, aten.clamp.Tensor)
def _clamp(_: Any, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    for operation, bound in ((aten.maximum.default, low), (aten.minimum.default, high)):
        x = x if bound is None else _extreme(operation, x, bound)
    return x


@rule(aten.isnan.default)
def _isnan(_: Any, x: Tensor) -> Tensor:
    return x != x


@rule(aten.logical_and.default, aten.logical_or.default, aten.logical_xor.default)
def _logical(operation: Any, a: Tensor, b: Tensor) -> Tensor:
    name = operation.overloadpacket.__name__.replace("logical", "bitwise")
    return emit(getattr(aten, name).Tensor, a.bool(), b.bool())


@rule(aten.logical_not.default)
def _not(_: Any, x: Tensor) -> Tensor:
    return emit(aten.bitwise_not.default, x.bool())


@rule(*_LOGICAL)
def _bitwise(operation: Any, a: Any, b: Any) -> Tensor:
    dtype, packet = _common(a, b), operation.overloadpacket
    if dtype == torch.bool:
        return _LOGICAL[packet](as_tensor(a, dtype), as_tensor(b, dtype))
    return _binary(packet.Tensor, dtype, a, b)


@rule(aten.bitwise_not.default)
def _invert(operation: Any, x: Tensor) -> Tensor:
    return emit(operation, x if x.dtype == torch.bool else widened(x)).to(x.dtype)


@rule(aten.bitwise_left_shift, aten.bitwise_right_shift, aten.__lshift__, aten.__rshift__)
def _shift(operation: Any, a: Any, b: Any) -> Tensor:
    """In PyTorch a shift that is too far, or negative, leaves only the sign or nothing."""
    if not is_integer(dtype := _common(a, b)):
        raise Refused("it shifts only integers")
    a, b = _operands(dtype, a, b)
    last = torch.iinfo(a.dtype).bits - 1
    fits = (b >= 0) & (b <= last)
    if operation.overloadpacket in (aten.bitwise_right_shift, aten.__rshift__):
        return _mlir("arith.shrsi", a.dtype, a, torch.where(fits, b, last)).to(dtype)
    return torch.where(fits, _mlir("arith.shli", a.dtype, a, b & last), 0).to(dtype)


@rule(aten.where.self, prims.where)
def _where(_: Any, condition: Tensor, a: Any, b: Any) -> Tensor:
    dtype = _common(a, b)
    if dtype.is_complex:
        x, y, u, v = _pairs(dtype, a, b)
        return torch.complex(torch.where(condition, x, u), torch.where(condition, y, v))
    return emit(aten.where.self, condition.bool(), as_tensor(a, dtype), as_tensor(b, dtype))
