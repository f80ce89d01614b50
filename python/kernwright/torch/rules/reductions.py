"""Reductions, scans and sorts."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..tracer import Tensor, aten, current, emit, prims, rule
from .shapes import counting, is_empty
from .types import filled, is_integer, parts, widened, wider


def _axes(x: Tensor, axes: int | Sequence[int] | None) -> list[int]:
    """None, or no axis, means all."""
    axes = [axes] if isinstance(axes, int) else axes
    return sorted({axis % x.ndim for axis in axes or range(x.ndim) if x.ndim})


def _reduce(operation: Any, x: Tensor, axes: Any, keep: bool, neutral: int = 0) -> Tensor:
    axes = _axes(x, axes)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes]
    if is_empty(x.shape):
        return filled(shape, neutral, x.dtype)
    result = widened(x)
    if operation is aten.sum.dim_IntList and axes:
        return emit(operation, result, axes, keep).to(x.dtype)
    for axis in reversed(axes):  # the others take one axis, and give an index that nothing reads
        result = emit(operation, result, axis, keep)
        result = result[0] if isinstance(result, tuple) else result
    return result.to(x.dtype)


def _accumulated(x: Tensor, dtype: Any) -> Tensor:
    return x.to(dtype or (torch.int64 if is_integer(x.dtype) else x.dtype))


@rule(aten.sum.default, aten.sum.dim_IntList)
def _sum(_: Any, x: Tensor, axes: Any = None, keep: bool = False, *, dtype: Any = None) -> Tensor:
    x = _accumulated(x, dtype)
    if x.is_complex():
        return torch.complex(*(part.sum(axes, keep) for part in parts(x)))
    if x.dtype == torch.bool:
        return x.long().sum(axes, keep) != 0
    return _reduce(aten.sum.dim_IntList, x, axes, keep)


@rule(aten.prod.default, aten.prod.dim_int)
def _prod(_: Any, x: Tensor, axis: Any = None, keep: bool = False, *, dtype: Any = None) -> Tensor:
    return _reduce(aten.prod.dim_int, _accumulated(x, dtype), axis, keep, neutral=1)


@rule(aten.mean.default, aten.mean.dim)
def _mean(_: Any, x: Tensor, axes: Any = None, keep: bool = False, *, dtype: Any = None) -> Tensor:
    dtype, count = dtype or x.dtype, math.prod(x.shape[axis] for axis in _axes(x, axes))
    return (x.to(wider(dtype)).sum(axes, keep) / count).to(dtype)


@rule(aten.var_mean.correction, aten.var.correction)
def _variance(
    operation: Any, x: Tensor, axes: Any = None, *, correction: Any = None, keepdim: bool = False
) -> Any:
    """In two passes, as exact as PyTorch's one. torch-mlir would compute in f64."""
    wide, axes = widened(x), _axes(x, axes)
    mean = wide.mean(axes, True)
    count = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    variance = (((wide - mean) ** 2).sum(axes, keepdim) / (count if count > 0 else 0)).to(x.dtype)
    if operation is aten.var.correction:
        return variance
    return variance, mean.view(variance.shape).to(x.dtype)


@rule(prims.var)
def _primitive_variance(_: Any, x: Tensor, axes: Any, correction: Any = 1, **__: Any) -> Tensor:
    return torch.var(x, axes, correction=correction)


@rule(aten.amax.default, aten.max.default, aten.amin.default, aten.min.default)
def _extreme(operation: Any, x: Tensor, axes: Any = None, keep: bool = False) -> Tensor:
    is_max = operation in (aten.amax.default, aten.max.default)
    return _reduce(aten.max.dim if is_max else aten.min.dim, x, axes, keep)


@rule(aten.max.dim, aten.min.dim)
def _extreme_and_index(operation: Any, x: Tensor, axis: int, keep: bool = False) -> Any:
    """torch-mlir's index passes over a NaN, which in PyTorch wins."""
    best = (torch.amax if operation is aten.max.dim else torch.amin)(x, axis, True)
    if x.ndim == 0:
        return best, filled([], 0, torch.int64)
    places = counting(x.shape[axis], axis % x.ndim, x.ndim)
    if isinstance(x.shape[axis], int) and x.shape[axis] < 2**31:
        places = places.int()
    index = torch.where((x == best) | (x != x), places, x.shape[axis]).amin(axis, keep)
    return best.view(index.shape), index.long()


@rule(aten.argmax.default, aten.argmin.default)
def _index_of_extreme(operation: Any, x: Tensor, axis: Any = None, keep: bool = False) -> Tensor:
    find = torch.max if operation is aten.argmax.default else torch.min
    if axis is None:
        return find(x.reshape(-1), 0)[1].view([1] * x.ndim if keep else [])
    return find(x, axis, keep)[1]


@rule(aten.any, aten.all)
def _any(operation: Any, x: Tensor, axes: Any = None, keep: bool = False) -> Tensor:
    dtype = torch.uint8 if x.dtype == torch.uint8 else torch.bool
    if axes == []:
        return x.bool().to(dtype)
    if operation.overloadpacket is aten.any:
        return _reduce(aten.max.dim, x.bool(), axes, keep).to(dtype)
    return _reduce(aten.min.dim, x.bool(), axes, keep, neutral=1).to(dtype)


@rule(aten.cumsum.default, aten.cumprod.default)
def _scan(operation: Any, x: Tensor, axis: int, *, dtype: Any = None) -> Tensor:
    x = _accumulated(x, dtype)
    if x.ndim == 0 or is_empty(x.shape):
        return x
    wide = x.long() if is_integer(x.dtype) else widened(x)
    return emit(operation, wide, axis % x.ndim).to(x.dtype)


@rule(aten.sort.default, aten.sort.stable)
def _sort(_: Any, x: Tensor, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    if x.ndim == 0 or is_empty(x.shape):
        return x, filled(x.shape, 0, torch.int64)
    values, indices = emit(aten.sort.default, widened(x), dim % x.ndim, descending)
    return values.to(x.dtype), indices


@rule(aten.topk.default)
def _topk(_: Any, x: Tensor, k: Any, axis: int = -1, largest: bool = True, *__: Any) -> Any:
    """The compiler sorts only as much as a slice keeps."""
    found = torch.sort(x, axis, largest)
    return tuple(part.narrow(axis, 0, k) if x.ndim else part for part in found)


@rule(aten.kthvalue.default)
def _kthvalue(operation: Any, x: Tensor, k: Any, axis: int = -1, keep: bool = False) -> Any:
    shape = current().predict(operation, x, k, axis, keep)[0].shape
    found = torch.sort(x, axis)
    return tuple((part.narrow(axis, k - 1, 1) if x.ndim else part).view(shape) for part in found)


@rule(aten.median.default, aten.median.dim)
def _median(operation: Any, x: Tensor, axis: int | None = None, keep: bool = False) -> Any:
    """The lower of the two in the middle, or else the first NaN."""
    if axis is None:
        return filled([], math.nan, x.dtype) if is_empty(x.shape) else x.reshape(-1).median(0)[0]
    middle, index = x.kthvalue((x.shape[axis] + 1) // 2 if x.ndim else 1, axis, keep)
    most, first = x.max(axis, keep)
    return torch.where(most != most, most, middle), torch.where(most != most, first, index)


def _scan_by_doubling(combine: Any, values: list[Tensor], axis: int) -> list[Tensor]:
    """A scan of n log n steps, for the combiners that torch-mlir has no scan for."""
    length = int(values[0].shape[axis]) if values[0].ndim else 1
    for step in (2**power for power in range(max(length - 1, 0).bit_length())):
        earlier, later = ([x.narrow(axis, at, length - step) for x in values] for at in (0, step))
        pairs = zip(values, combine(*earlier, *later), strict=True)
        values = [torch.cat([x.narrow(axis, 0, step), rest], axis) for x, rest in pairs]
    return values


@rule(aten.cummax.default, aten.cummin.default)
def _running_extreme(operation: Any, x: Tensor, axis: int) -> Any:
    def combine(old: Tensor, old_index: Tensor, new: Tensor, new_index: Tensor) -> Any:
        wins = (new >= old if operation is aten.cummax.default else new <= old) | (new != new)
        return torch.where(wins, new, old), torch.where(wins, new_index, old_index)

    places = (
        counting(x.shape[axis], axis % x.ndim, x.ndim) if x.ndim else filled([], 0, torch.int64)
    )
    return tuple(_scan_by_doubling(combine, [x, places.expand(x.shape)], axis))


@rule(aten.logcumsumexp.default)
def _logcumsumexp(_: Any, x: Tensor, axis: int) -> Tensor:
    return _scan_by_doubling(lambda a, b: [a.logaddexp(b)], [widened(x)], axis)[0].to(x.dtype)
