"""Making tensors, and moving their elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from ..tracer import Refused, Tensor, aten, current, emit, foreign, prims, rule, settled
from .types import as_tensor, check_placement, filled, is_integer

_DYNAMIC = -(2**63)  # MLIR's mark for a size


def is_empty(shape: Sequence[Any]) -> bool:
    return any(statically_known_true(size == 0) for size in shape)


def same(a: Any, b: Any) -> bool:
    """Whatever the dynamic sizes turn out to be."""
    return bool(statically_known_true(sym_eq(a, b)))


def move(operation: Any, x: Any, *args: Any, **kwargs: Any) -> Tensor:
    """Emits it, unless the result is empty; torch-mlir fails on many such."""
    tracer = current()
    like = tracer.predict(operation, x, *args, **kwargs)
    if is_empty(like.shape):
        return filled(like.shape, 0, like.dtype)
    return tracer.record(operation, (x, *args), kwargs, like)


def counting(size: Any, axis: int = 0, rank: int = 1) -> Tensor:
    """0, 1, 2 and so on, along one of `rank` axes."""
    numbers = move(aten.arange.start_step, 0, size, 1, dtype=torch.int64)
    return numbers[(None,) * axis + (slice(None),) + (None,) * (rank - axis - 1)]


@rule(aten.clone, aten.alias, aten.detach, aten.lift_fresh_copy, aten.lift_fresh, aten.lift)
@rule(prims.clone, prims.view_of, aten.resolve_conj, aten.resolve_neg)
def _same(_: Any, x: Tensor, **__: Any) -> Tensor:
    return x


@rule(aten.copy.default)
def _copy(_: Any, x: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return source.to(x.dtype).expand(x.shape)


@rule(aten.empty, aten.empty_strided, aten.empty_permuted, aten.empty_like, aten.new_empty)
@rule(
    aten.new_empty_strided, aten.zeros, aten.zeros_like, aten.new_zeros, aten._efficientzerotensor
)
def _zeros(operation: Any, *args: Any, **settings: Any) -> Tensor:
    check_placement(settings)
    like = current().predict(operation, *args, **settings)
    return filled(like.shape, 0, like.dtype)


@rule(aten.full.default, aten.full_like.default, aten.new_full.default, aten.scalar_tensor.default)
@rule(aten.fill.Scalar, aten.fill.Tensor)
def _full(operation: Any, *args: Any, **settings: Any) -> Tensor:
    check_placement(settings)
    like = current().predict(operation, *args, **settings)
    if isinstance(args[-1], torch.Tensor):
        return args[-1].to(like.dtype).expand(like.shape)
    return filled(like.shape, args[-1], like.dtype)


@rule(prims.iota)
def _iota(_: Any, length: Any, *, start: Any, step: Any, dtype: Any, **settings: Any) -> Tensor:
    check_placement(settings)
    numbers = counting(length) if same(step, 1) else counting(length) * step
    return (numbers if same(start, 0) else numbers + start).to(dtype)


@rule(aten.linspace)
def _linspace(operation: Any, start: Any, end: Any, steps: Any, **settings: Any) -> Tensor:
    """For integers PyTorch's kernel cuts the ends first, and its decomposition does not."""
    dtype = settings.get("dtype")
    if dtype is None or not is_integer(dtype):
        return NotImplemented
    ends = (as_tensor(x, dtype).double() for x in (start, end))
    return torch.linspace(*ends, steps, dtype=torch.float64).to(dtype)


def _runs(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of old and of new axes that have equal products."""
    runs, i, j = [], 0, 0
    while i < len(old):
        ends = ((k, m) for k in range(i + 1, len(old) + 1) for m in range(j + 1, len(new) + 1))
        matching = (
            (k, m)
            for k, m in ends
            if same(math.prod(old[i:k]), math.prod(new[j:m])) and (k == len(old)) == (m == len(new))
        )
        k, m = next(matching, (len(old), len(new)))
        runs.append((list(range(i, k)), list(range(j, m))))
        i, j = k, m
    return runs


def _is_static(shape: Sequence[Any]) -> bool:
    return all(isinstance(size, int) for size in shape)


@rule(aten.view.default, aten._unsafe_view, aten._reshape_alias, aten.view_copy.default)
def _view(_: Any, x: Tensor, shape: Sequence[Any], *__: Any) -> Tensor:
    """torch-mlir cannot see which dynamic sizes are equal, and takes some of them for 1."""
    shape = settled(current().predict(aten.view.default, x, shape).shape)
    if same(tuple(x.shape), tuple(shape)):
        return x
    if is_empty(shape):
        return filled(shape, 0, x.dtype)
    if _is_static((*x.shape, *shape)):
        return emit(aten.view.default, x, shape)
    joined, split = map(list, zip(*_runs(x.shape, shape), strict=True))
    if len(joined) < x.ndim:
        products = [math.prod(x.shape[axis] for axis in run) for run in joined]
        x = foreign("tensor.collapse_shape", [x], products, x.dtype, reassociation=str(joined))
    if len(split) == len(shape):
        return x
    static = ", ".join(str(size if isinstance(size, int) else _DYNAMIC) for size in shape)
    return foreign(
        "tensor.expand_shape",
        [x, *(size for size in shape if not isinstance(size, int))],
        shape,
        x.dtype,
        reassociation=str(split),
        static_output_shape=f"array<i64: {static}>",
    )


@rule(aten.view.dtype, aten.view_copy.dtype)
def _bitcast(_: Any, x: Tensor, dtype: Any) -> Tensor:
    kinds = {x.dtype, dtype}
    if (
        x.dtype.itemsize != dtype.itemsize
        or torch.bool in kinds
        or any(k.is_complex for k in kinds)
    ):
        raise Refused("only integers and floats of one width can be viewed as each other")
    return foreign("arith.bitcast", [x], x.shape, dtype)


@rule(aten.view_as_real.default, aten.view_as_complex.default)
def _kept(operation: Any, x: Tensor) -> Tensor:
    return emit(operation, x)


@rule(aten.unsqueeze.default)
def _unsqueeze(operation: Any, x: Tensor, axis: int) -> Tensor:
    if _is_static(x.shape):
        return move(operation, x, axis)
    return x.view(current().predict(operation, x, axis).shape)


@rule(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims, prims.squeeze)
def _squeeze(_: Any, x: Tensor, axes: Any = None) -> Tensor:
    axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    for axis in sorted({axis % x.ndim for axis in axes if x.ndim}, reverse=True):
        if x.shape[axis] == 1:
            shape = *x.shape[:axis], *x.shape[axis + 1 :]
            x = move(aten.squeeze.dim, x, axis) if _is_static(shape) else x.view(shape)
    return x


@rule(aten.permute.default, prims.transpose)
def _permute(_: Any, x: Tensor, order: Sequence[int]) -> Tensor:
    order = [axis % x.ndim for axis in order]
    return x if order == sorted(order) else move(aten.permute.default, x, order)


@rule(aten.expand.default)
def _expand(operation: Any, x: Tensor, shape: Sequence[Any], **_: Any) -> Tensor:
    shape = current().predict(operation, x, shape).shape
    if same(tuple(x.shape), tuple(shape)):
        return x
    if x.is_complex():
        return torch.view_as_complex(torch.view_as_real(x).expand(*shape, 2))
    if is_empty(shape):
        return filled(shape, 0, x.dtype)
    added = len(shape) - x.ndim
    sizes = [-1 if i >= added and same(n, x.shape[i - added]) else n for i, n in enumerate(shape)]
    return emit(aten.broadcast_to.default, x, sizes)


@rule(aten.repeat.default)
def _repeat(_: Any, x: Tensor, counts: Sequence[Any]) -> Tensor:
    sizes = [1] * (len(counts) - x.ndim) + list(x.shape)
    pairs = list(zip(counts, sizes, strict=True))
    spread = x.reshape([n for size in sizes for n in (1, size)])
    return spread.expand([n for pair in pairs for n in pair]).reshape([a * b for a, b in pairs])


def _bounds(x: Tensor, axis: int, start: Any, end: Any, step: Any) -> tuple[Any, Any, Any]:
    """A slice's first index, one past its last, and its length."""
    count = current().predict(aten.slice.Tensor, x, axis, start, end, step).shape[axis]
    start = start or 0
    start = torch.sym_max(start + x.shape[axis], 0) if start < 0 else start
    return start, start + (count - 1) * step + 1, count


@rule(aten.slice.Tensor)
def _slice(
    operation: Any, x: Tensor, axis: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Tensor:
    start, end, count = _bounds(x, axis, start, end, step)
    if same(count, x.shape[axis]):
        return x
    shape = [count if i == axis % x.ndim else size for i, size in enumerate(x.shape)]
    if count == 0 or is_empty(shape):
        return filled(shape, 0, x.dtype)
    like = current().predict(torch.empty, shape, dtype=x.dtype)
    return current().record(operation, (x, axis % x.ndim, start, end, step), {}, like)


@rule(aten.split_with_sizes.default)
def _split(_: Any, x: Tensor, sizes: Sequence[Any], axis: int = 0) -> list[Tensor]:
    """PyTorch's decomposition goes by addresses, which would make each part a gather."""
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [aten.slice(x, axis, start, end) for start, end in ends]


@rule(aten.select.int)
def _select(_: Any, x: Tensor, axis: int, index: Any) -> Tensor:
    index = index + x.shape[axis] if index < 0 else index
    return aten.slice(x, axis, index, index + 1).squeeze(axis)


@rule(aten.slice_scatter.default)
def _slice_scatter(
    operation: Any,
    x: Tensor,
    source: Tensor,
    axis: int = 0,
    start: Any = None,
    end: Any = None,
    step: Any = 1,
) -> Tensor:
    start, end, count = _bounds(x, axis, start, end, step)
    if count == 0 or is_empty(x.shape):
        return x
    source = source.to(x.dtype)
    if same(count, x.shape[axis]):
        return source
    return emit(operation, x, source, axis % x.ndim, start, end, step)


@rule(aten.select_scatter.default)
def _select_scatter(_: Any, x: Tensor, source: Tensor, axis: int, index: Any) -> Tensor:
    index = index + x.shape[axis] if index < 0 else index
    return torch.slice_scatter(x, source.unsqueeze(axis % x.ndim), axis, index, index + 1)


@rule(aten.cat.default, prims.cat)
def _cat(_: Any, tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    like = current().predict(aten.cat.default, tensors, axis)
    filling = [x.to(like.dtype) for x in tensors if not is_empty(x.shape)]
    if len(filling) <= 1:
        return filling[0] if filling else filled(like.shape, 0, like.dtype)
    return emit(aten.cat.default, filling, axis % like.ndim)


@rule(aten.flip.default, prims.rev)
def _flip(_: Any, x: Tensor, axes: Sequence[int]) -> Tensor:
    return move(aten.flip.default, x, [axis % x.ndim for axis in axes]) if x.ndim and axes else x


@rule(aten.constant_pad_nd.default)
def _pad(operation: Any, x: Tensor, widths: Sequence[Any], value: Any = 0) -> Tensor:
    if x.dtype not in (torch.float32, torch.float64) or is_empty(x.shape):
        return _pad_by_parts(x, widths, value)
    if not all(isinstance(width, int) and width >= 0 for width in widths):
        return _pad_by_parts(x, widths, value)
    return emit(operation, x, list(widths), float(value)) if any(widths) else x


def _pad_by_parts(x: Tensor, widths: Sequence[Any], value: Any) -> Tensor:
    for i in range(len(widths) // 2):
        axis, (low, high) = x.ndim - 1 - i, widths[2 * i : 2 * i + 2]
        x = aten.slice(x, axis, -low if low < 0 else 0, high if high < 0 else None)
        ends = ([*x.shape[:axis], n if n > 0 else 0, *x.shape[axis + 1 :]] for n in (low, high))
        before, after = (as_tensor(value, x.dtype).expand(shape) for shape in ends)
        x = torch.cat([before, x, after], axis)
    return x


def _addresses(shape: Sequence[Any], strides: Sequence[Any], offset: Any) -> Tensor:
    steps = (counting(size, i, len(shape)) * strides[i] for i, size in enumerate(shape))
    return sum(steps, start=as_tensor(offset or 0, torch.int64))


@rule(aten.as_strided.default, aten.as_strided_copy.default, prims.as_strided)
def _as_strided(_: Any, x: Tensor, shape: Any, strides: Any, offset: Any = None) -> Tensor:
    return x.reshape(-1)[_addresses(shape, strides, offset)[None]][0]


@rule(aten.as_strided_scatter.default, prims.as_strided_scatter)
def _as_strided_scatter(
    _: Any, x: Tensor, source: Tensor, shape: Any, strides: Any, offset: Any = None
) -> Tensor:
    places = _addresses(shape, strides, offset).reshape(-1)
    return x.reshape(-1).index_put([places], source.reshape(-1)).view(x.shape)


@rule(aten.diagonal_scatter.default)
def _diagonal_scatter(
    _: Any, x: Tensor, source: Tensor, offset: int = 0, first: int = 0, second: int = 1
) -> Tensor:
    view = current().predict(x.diagonal, offset, first, second)
    return torch.as_strided_scatter(x, source, view.shape, view.stride(), view.storage_offset())
