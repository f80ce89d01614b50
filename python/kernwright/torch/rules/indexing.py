"""Reading and writing at indices that are data."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..tracer import Refused, Tensor, aten, current, emit, foreign, rule
from .shapes import counting, is_empty, move, same
from .types import as_tensor, element_name, filled, widened

_REDUCTIONS = {"add": "sum", "multiply": "prod"}


@rule(aten.embedding.default)
def _embedding(operation: Any, table: Tensor, indices: Tensor, *_: Any) -> Tensor:
    rows = move(operation, table, indices.reshape(-1) if indices.ndim == 0 else indices)
    return rows.view(*indices.shape, table.shape[1])


@rule(aten.index_select.default)
def _index_select(operation: Any, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    if x.ndim == 0:
        return x[None].index_select(0, indices).view([])
    return move(operation, x, axis % x.ndim, indices.reshape(-1))


@rule(aten.gather.default)
def _gather(operation: Any, x: Tensor, axis: int, indices: Tensor, **_: Any) -> Tensor:
    if is_empty(indices.shape):
        return filled(indices.shape, 0, x.dtype)
    x, places = torch.atleast_1d(x, indices)
    return emit(operation, x, axis % x.ndim, places).view(indices.shape)


def _from_start(x: Tensor, axis: int, index: Tensor) -> Tensor:
    return torch.where(index < 0, index.long() + x.shape[axis], index.long())


def _flatten_indices(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[list[int], Tensor, int]:
    """The indexed axes, one index into all of them as if joined, and its place in a result.

    An index that is out of range gives -1, so that the access fails.
    """
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise Refused("a mask selects a number of elements that depends on its values")
    flat, fits = None, None
    for axis, index in given.items():
        size, index = x.shape[axis], _from_start(x, axis, index)
        flat = index if flat is None else flat * size + index
        inside = (index >= 0) & (index < size)
        fits = inside if fits is None else fits & inside
    axes = list(given)
    are_together = axes == list(range(axes[0], axes[-1] + 1))
    return axes, torch.where(fits, flat, -1) if len(axes) > 1 else flat, axes[0] * are_together


def _join(x: Tensor, axes: list[int], place: int) -> tuple[Tensor, list[int]]:
    """With those axes as one, at `place`; and the order that put them there."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    order = others[:place] + axes + others[place:]
    return x.permute(order).flatten(place, place + len(axes) - 1), order


def _is_grid(indices: Sequence[Tensor]) -> bool:
    """Whether there are several, and each varies only along an axis of its own, in their order."""
    rank = len(indices)
    return rank > 1 and all(
        rank - own <= index.ndim <= rank and same(index.numel(), index.shape[own - rank])
        for own, index in enumerate(indices)
    )


@rule(aten.index.Tensor, aten._unsafe_index.Tensor)
def _index(_: Any, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    axes, flat, place = _flatten_indices(x, indices)
    like = current().predict(aten.index.Tensor, x, indices)
    if x.is_complex():
        return torch.view_as_complex(aten.index(torch.view_as_real(x), indices))
    if is_empty(like.shape):
        return filled(like.shape, 0, x.dtype)
    if _is_grid([indices[axis] for axis in axes]) and place == axes[0] == axes[-1] - flat.ndim + 1:
        for axis in reversed(axes):  # the last first, so that the others copy whole rows
            x = aten.index(x, [None] * axis + [torch.reshape(indices[axis], [-1])])
        return x
    joined = _join(x, axes, place)[0]
    if flat.ndim <= 1:
        return joined.index_select(place, flat).view(like.shape)
    # One nest with all the result's axes lets the index's arithmetic be fused into it.
    padded = joined[(slice(None),) * (place + 1) + (None,) * (flat.ndim - 1)]
    every = flat[(None,) * place + (...,) + (None,) * (joined.ndim - place - 1)]
    spread = [-1 if i == place else size for i, size in enumerate(like.shape)]
    if place == 0 and joined.ndim <= 2:
        return torch.embedding(joined.view(joined.shape[0], -1), flat).view(like.shape)
    return padded.expand(spread).gather(place, every.expand(like.shape))


def _put_windows(
    x: Tensor, axes: Sequence[int], starts: Tensor, windows: Tensor, accumulate: bool
) -> Tensor:
    """torch-mlir would scatter element by element, with an index for each."""
    wide = x if not accumulate else x.int() if x.dtype == torch.bool else widened(x)
    element = element_name(wide.dtype)
    addition = f"%sum = arith.add{element[0]} %old, %new : {element}" if accumulate else ""
    region = f"""^bb0(%new: {element}, %old: {element}):
        {addition}
        "tm_tensor.yield"({"%sum" if accumulate else "%new"}) : ({element}) -> ()"""
    return foreign(
        "tm_tensor.scatter",
        [windows.to(wide.dtype), starts, wide],
        wide.shape,
        wide.dtype,
        region=region,
        dimension_map=f"array<i64: {', '.join(map(str, axes))}>",
        operandSegmentSizes="array<i32: 2, 1>",
        unique_indices="false",
    ).to(x.dtype)


@rule(aten.index_put.default, aten._unsafe_index_put.default)
def _index_put(
    _: Any, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    given, values = [index for index in indices if index is not None], values.to(x.dtype)
    if len(given) == 1 and given[0].dtype in (torch.bool, torch.uint8) and values.numel() == 1:
        after = x.ndim - given[0].ndim - next(i for i, m in enumerate(indices) if m is not None)
        mask, value = given[0].bool()[(...,) + (None,) * after], values.view([])
        return torch.where(mask, x + value if accumulate else value, x)
    axes, flat, place = _flatten_indices(x, indices)
    shape = current().predict(aten.index.Tensor, x, indices).shape
    if is_empty(shape):
        return x
    values = values.view(values.shape[max(values.ndim - len(shape), 0) :]).expand(shape)
    values = values.movedim(list(range(place, place + flat.ndim)), list(range(flat.ndim)))
    count = flat.numel()
    # Many strided windows cost more than moving their axes to the front, and back.
    is_strided = axes[-1] == x.ndim - 1 and len(axes) < x.ndim
    if is_strided and not statically_known_true(8 * count <= x.shape[-1]):
        joined, order = _join(x, axes, 0)
        joined = joined.index_put([flat], values, accumulate)
        return joined.view([x.shape[axis] for axis in order]).movedim(list(range(x.ndim)), order)
    starts = torch.stack([_from_start(x, i, indices[i]).expand(flat.shape) for i in axes], -1)
    windows = values.reshape(count, *(1 if i in axes else n for i, n in enumerate(x.shape)))
    return _put_windows(x, axes, starts.view(count, len(axes)), windows, accumulate)


@rule(aten.scatter, aten.scatter_add.default)
def _scatter(
    operation: Any, x: Tensor, axis: int, indices: Tensor, source: Any, reduce: Any = None
) -> Tensor:
    if not isinstance(source, torch.Tensor):
        source = as_tensor(source, x.dtype).expand(indices.shape)
    if operation is aten.scatter_add.default or reduce:
        return x.scatter_reduce(axis, indices, source, _REDUCTIONS[reduce or "add"])
    return _emit_scatter(aten.scatter.src, x, axis, indices, source)


def _emit_scatter(
    operation: Any, x: Tensor, axis: int, indices: Tensor, source: Tensor, *how: Any
) -> Tensor:
    if is_empty(indices.shape):
        return x
    target, indices, source = torch.atleast_1d(widened(x), indices.long(), widened(source))
    source = source[tuple(slice(size) for size in indices.shape)]
    return (
        emit(operation, target, axis % target.ndim, indices, source, *how).to(x.dtype).view(x.shape)
    )


@rule(aten.scatter_reduce.two)
def _scatter_reduce(
    operation: Any,
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool = True,
) -> Tensor:
    dtype, source = x.dtype, widened(source)
    x = x.int() if dtype == torch.bool else widened(x)
    source = source.to(x.dtype)
    if reduce == "mean":
        counts = torch.ones_like(x).scatter_reduce(
            axis, indices, torch.ones_like(source), "sum", include_self=include_self
        )
        sums = x.scatter_reduce(axis, indices, source, "sum", include_self=include_self)
        return torch.div(sums, counts, rounding_mode=None if x.is_floating_point() else "floor").to(
            dtype
        )
    if not include_self:
        most = math.inf if x.is_floating_point() else torch.iinfo(x.dtype).max
        least = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
        x = x.scatter(axis, indices, {"sum": 0, "prod": 1, "amax": least, "amin": most}[reduce])
    return _emit_scatter(operation, x, axis, indices, source, reduce).to(dtype)


@rule(aten.index_reduce.default)
def _index_reduce(
    _: Any,
    x: Tensor,
    axis: int,
    indices: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool = True,
) -> Tensor:
    target, source = torch.atleast_1d(x, source)
    along = [-1 if i == axis % target.ndim else 1 for i in range(target.ndim)]
    places = indices.view(along).expand(source.shape)
    return target.scatter_reduce(axis, places, source, reduce, include_self=include_self).view(
        x.shape
    )


@rule(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def _searchsorted(
    _: Any,
    ordered: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """A binary search, unrolled."""
    dtype, length = torch.result_type(ordered, values), int(ordered.shape[-1])
    ordered = (ordered if sorter is None else ordered.gather(-1, sorter)).to(dtype)
    values = as_tensor(values, dtype)
    sought = values.reshape(-1) if ordered.ndim == 1 else values
    count = filled(sought.shape, 0, torch.int64)
    for step in (2**power for power in reversed(range(length.bit_length()))):
        met = ordered.gather(-1, (count + step - 1).clamp(max=length - 1))
        is_past = met > sought if right or side == "right" else met >= sought
        count = torch.where((count + step <= length) & ~is_past, count + step, count)
    return count.view(values.shape).to(torch.int32 if out_int32 else torch.int64)


@rule(aten.roll.default)
def _roll(_: Any, x: Tensor, shifts: Sequence[Any], axes: Sequence[int] = ()) -> Tensor:
    if not axes:
        return x.reshape(-1).roll(shifts, 0).view(x.shape)
    for shift, axis in zip(shifts, axes, strict=True) if x.ndim and not is_empty(x.shape) else ():
        if isinstance(size := x.shape[axis], int) and isinstance(shift, int):
            x = torch.cat(x.tensor_split([-shift % size], axis)[::-1], axis)
        else:
            x = x.index_select(axis, (counting(size) - shift) % size)
    return x


@rule(aten.masked_scatter.default)
def _masked_scatter(_: Any, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    if is_empty(source.shape):
        torch._assert_async(~mask.any(), "masked_scatter has no elements to take")
        return x
    places = (mask.reshape(-1).cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.reshape(-1)[places].view(x.shape), x)


@rule(aten.put.default)
def _put(_: Any, x: Tensor, indices: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    flat = x.reshape(-1).index_put([indices.reshape(-1)], source.reshape(-1), accumulate)
    return flat.view(x.shape)


@rule(aten.repeat_interleave.Tensor)
def _repeat_interleave(_: Any, counts: Tensor, *, output_size: Any = None) -> Tensor:
    if output_size is None:
        raise Refused("without output_size, its size depends on its values")
    torch._assert_async(
        (counts.sum() == output_size) & (counts >= 0).all(),
        "output_size is not the sum of the repeats",
    )
    return torch.searchsorted(counts.cumsum(0), counting(output_size), right=True).to(counts.dtype)
