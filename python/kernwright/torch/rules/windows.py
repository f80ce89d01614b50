"""Convolutions and pooling, and their gradients. torch-mlir gets plain windows right, but not
`ceil_mode`, divisors, indices, or a transposed convolution's groups; so those are spelled out."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import pad

from ..tracer import Tensor, aten, current, emit, is_unused, rule
from .shapes import counting, is_empty
from .types import filled, widened


def _each(values: Sequence[Any] | int, rank: int) -> list[Any]:
    values = [values] if isinstance(values, int) else list(values)
    return values * rank if len(values) == 1 else values


def _pad(x: Tensor, widths: Sequence[tuple[Any, Any]], value: float = 0) -> Tensor:
    """The last axes, in their own order. A negative width crops."""
    return pad(x, [width for pair in reversed(widths) for width in pair], value=value)


def _dilate(x: Tensor, strides: Sequence[int]) -> Tensor:
    """Puts zeros between the elements of the last axes."""
    for axis, stride in enumerate(strides, x.ndim - len(strides)):
        shape = [(n - 1) * stride + 1 if i == axis else n for i, n in enumerate(x.shape)]
        x = x.new_zeros(shape).slice_scatter(x, axis, step=stride)
    return x


def _convolve(x: Tensor, weight: Tensor, *window: Any) -> Tensor:
    stride, padding, dilation, groups = window
    if x.ndim == 3:  # torch-mlir has groups only in two dimensions
        window = [1, *stride], [0, *padding], [1, *dilation], groups
        return _convolve(x.unsqueeze(2), weight.unsqueeze(2), *window).squeeze(2)
    if x.ndim == 5 and groups > 1:
        pairs = zip(x.chunk(groups, 1), weight.chunk(groups), strict=True)
        return torch.cat([_convolve(*pair, stride, padding, dilation, 1) for pair in pairs], 1)
    none = [0] * len(stride)
    return emit(
        aten.convolution.default, x, weight, None, stride, padding, dilation, False, none, groups
    )


def _convolve_transposed(x: Tensor, weight: Tensor, shape: Sequence[Any], *window: Any) -> Tensor:
    """Each tap's share is a matrix product, and they are added at their places."""
    stride, padding, dilation, groups = window
    rank, taps = len(stride), weight.shape[2:]
    weight = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    if any(step > 1 for step in dilation):
        weight, dilation = _dilate(weight, dilation), [1] * rank
        taps = weight.shape[2:]
    # Outputs whose places are equal modulo the stride come of one convolution with a part of the
    # filter. Those parts become channels, so that no zero between the inputs is multiplied.
    reach = [-(-tap // step) for tap, step in zip(taps, stride, strict=True)]
    weight = _pad(weight, [(0, r * s - t) for r, s, t in zip(reach, stride, taps, strict=True)])
    weight = weight.reshape(*weight.shape[:2], *itertools.chain(*zip(reach, stride, strict=True)))
    weight = weight.permute(0, *range(3, 2 + 2 * rank, 2), 1, *range(2, 2 + 2 * rank, 2))
    weight = weight.flatten(0, rank).flip(list(range(2, 2 + rank)))
    y = _convolve(x, weight, [1] * rank, [r - 1 for r in reach], dilation, groups)
    y = y.unflatten(1, (-1, *stride))
    y = y.permute(0, 1, *itertools.chain(*((2 + rank + i, 2 + i) for i in range(rank))))
    y = y.reshape(*y.shape[:2], *(y.shape[2 + 2 * i] * stride[i] for i in range(rank)))
    sizes = zip(padding, shape[2:], y.shape[2:], strict=True)
    return _pad(y, [(-low, low + wanted - got) for low, wanted, got in sizes])


@rule(aten.convolution.default)
def _convolution(
    operation: Any, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Tensor:
    like = current().predict(operation, x, weight, bias, *settings)
    stride, padding, dilation, transposed, _, groups = settings
    window = *(_each(values, x.ndim - 2) for values in (stride, padding, dilation)), int(groups)
    if is_empty(x.shape) or is_empty(like.shape):
        y = filled(like.shape, 0, like.dtype)
    elif transposed:
        y = _convolve_transposed(widened(x), widened(weight), like.shape, *window)
    else:
        y = _convolve(widened(x), widened(weight), *window)
    return (y if bias is None else y + bias.view(-1, *[1] * (x.ndim - 2))).to(like.dtype)


def _filter_gradient(x: Tensor, gradient: Tensor, shape: Sequence[Any], *window: Any) -> Tensor:
    """A product for each tap, over the batch and all the places."""
    stride, padding, dilation, groups = window
    windows = _Windows(list(shape[2:]), stride, padding, dilation, list(gradient.shape[2:]))
    seen = torch.stack([tap for _, tap in windows.taps(windows.pad(x, 0))], 2)
    columns = seen.reshape(x.shape[0], groups, math.prod(shape[1:]), -1)
    rows = gradient.reshape(x.shape[0], groups, shape[0] // groups, -1)
    return (rows @ columns.mT).sum(0).view(shape)


@rule(aten.convolution_backward.default)
def _convolution_backward(
    _: Any, gradient: Tensor, x: Tensor, weight: Tensor, *settings: Any
) -> Any:
    _, stride, padding, dilation, transposed, _, groups, wanted = settings
    window = *(_each(values, x.ndim - 2) for values in (stride, padding, dilation)), int(groups)
    dtype, (gradient, x, weight) = x.dtype, map(widened, (gradient, x, weight))
    if is_empty(x.shape) or is_empty(gradient.shape):
        of_input, of_filter = torch.zeros_like(x), torch.zeros_like(weight)
    elif transposed:
        of_input = _convolve(gradient, weight, *window)[tuple(map(slice, x.shape))]
        of_filter = _filter_gradient(gradient, x, weight.shape, *window)
    else:
        of_input = _convolve_transposed(gradient, weight, x.shape, *window)
        of_filter = _filter_gradient(x, gradient, weight.shape, *window)
    results = of_input, of_filter, gradient.sum([0, *range(2, x.ndim)])
    return tuple(
        result.to(dtype) if is_wanted else None
        for result, is_wanted in zip(results, wanted, strict=True)
    )


class _Windows(NamedTuple):
    """For each of the last axes."""

    size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]
    counts: list[Any]  # of windows

    def widths(self, shape: Sequence[Any]) -> list[tuple[Any, Any]]:
        """The padding after which the windows fit exactly."""
        return [
            (low, (count - 1) * stride + (size - 1) * dilation + 1 - low - length)
            for size, stride, low, dilation, count, length in zip(
                *self, shape[-len(self.size) :], strict=True
            )
        ]

    def pad(self, x: Tensor, value: float) -> Tensor:
        """By the same width whatever the dynamic sizes, which may leave a rest."""
        widths = [
            (low, max(high, 0) if isinstance(high, int) else low + stride - 1)
            for (low, high), stride in zip(self.widths(x.shape), self.stride, strict=True)
        ]
        return _pad(x, widths, value)

    def crop(self, y: Tensor) -> Tensor:
        return y[(..., *map(slice, self.counts))]

    def taps(self, padded: Tensor) -> Iterator[tuple[tuple[int, ...], Tensor]]:
        """Each place in a window, and the elements that the windows have there."""
        for tap in itertools.product(*map(range, self.size)):
            axes = zip(tap, self.dilation, self.stride, self.counts, strict=True)
            slices = (slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, s, n in axes)
            yield tap, padded[(..., *slices)]


def _windows(
    like: Tensor, rank: int, size: Any, stride: Any, padding: Any, dilation: Any
) -> _Windows:
    settings = (_each(values, rank) for values in (size, stride or size, padding, dilation))
    size, stride, padding, dilation = ([int(value) for value in values] for values in settings)
    return _Windows(size, stride, padding, dilation, list(like.shape[-rank:]))


def _pool(operation: Any, padded: Tensor, windows: _Windows, *settings: Any) -> Tensor:
    """torch-mlir wants a batch."""
    rank = len(windows.size)
    batched = padded if padded.ndim == rank + 2 else padded[None]
    y = emit(operation, batched, windows.size, windows.stride, [0] * rank, *settings)
    return windows.crop(y if padded.ndim == rank + 2 else y[0])


@rule(aten.max_pool2d_with_indices.default, aten.max_pool3d_with_indices.default)
def _max_pool(
    operation: Any,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil: bool = False,
) -> Any:
    rank = 2 if operation is aten.max_pool2d_with_indices.default else 3
    like = current().predict(operation, x, size, stride, padding, dilation, ceil)[0]
    if is_empty(like.shape):
        return filled(like.shape, 0, x.dtype), filled(like.shape, 0, torch.int64)
    windows = _windows(like, rank, size, stride, padding, dilation)
    wide = widened(x) if x.is_floating_point() else x.double() if x.itemsize < 8 else None
    if wide is None:
        raise NotImplementedError("it has no rule for int64")
    padded, plain = windows.pad(wide, -math.inf), (aten.max_pool2d, aten.max_pool3d)[rank - 2]
    best = _pool(plain.default, padded, windows, windows.dilation)
    index = filled(like.shape, -1, torch.int64)
    if is_unused(operation, 1):
        return best.to(x.dtype), index
    # PyTorch's index is that of the last NaN, or else of the first maximum.
    places = windows.pad(counting(math.prod(x.shape[-rank:])).view(x.shape[-rank:]), -1)
    for (_, tap), (_, place) in zip(windows.taps(padded), windows.taps(places), strict=True):
        index = torch.where(((tap == best) & (index < 0)) | (tap != tap), place, index)
    return best.to(x.dtype), index


@rule(aten.max_pool2d_with_indices_backward.default, aten.max_pool3d_with_indices_backward.default)
@rule(aten.adaptive_max_pool2d_backward.default, aten.adaptive_max_pool3d_backward.default)
def _max_pool_backward(operation: Any, gradient: Tensor, x: Tensor, *settings: Any) -> Tensor:
    rank = 2 if "2d" in operation.name() else 3
    zeros = torch.zeros_like(x).flatten(-rank)
    return zeros.scatter_add(-1, settings[-1].flatten(-rank), gradient.flatten(-rank)).view(x.shape)


def _divisor(x: Tensor, windows: _Windows, counts_padding: bool, override: Any) -> Any:
    """How many elements each window averages."""
    widths = windows.widths(x.shape)
    is_inside = (
        (low == 0 or counts_padding) and isinstance(high, int) and high <= low
        for low, high in widths
    )
    if override or all(is_inside):
        return override or math.prod(windows.size)
    rank, divisor = len(widths), 1
    for axis, (size, stride, low, _, count) in enumerate(zip(*windows, strict=True)):
        start, margin = counting(count, axis, rank) * stride - low, low if counts_padding else 0
        end = (start + size).clamp(max=x.shape[axis - rank] + margin)
        divisor = divisor * (end - start.clamp(min=-margin))
    return divisor


@rule(aten.avg_pool2d.default, aten.avg_pool3d.default)
def _avg_pool(
    operation: Any,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil: bool = False,
    counts_padding: bool = True,
    override: Any = None,
) -> Tensor:
    like = current().predict(operation, x, size, stride, padding, ceil, counts_padding, override)
    if not x.is_floating_point():
        raise NotImplementedError("it has no rule for integers")
    if is_empty(like.shape):
        return filled(like.shape, 0, x.dtype)
    windows = _windows(
        like, 2 if operation is aten.avg_pool2d.default else 3, size, stride, padding, 1
    )
    mean, full = _pool(operation, windows.pad(widened(x), 0), windows), math.prod(windows.size)
    divisor = _divisor(x, windows, counts_padding, override)
    return (mean if isinstance(divisor, int) and divisor == full else mean * full / divisor).to(
        x.dtype
    )


@rule(aten.avg_pool2d_backward.default, aten.avg_pool3d_backward.default)
def _avg_pool_backward(operation: Any, gradient: Tensor, x: Tensor, *settings: Any) -> Tensor:
    size, stride, padding, _, counts_padding, override = settings
    rank = 2 if operation is aten.avg_pool2d_backward.default else 3
    if is_empty(x.shape):
        return x
    windows = _windows(gradient, rank, size, stride, padding, 1)
    shares = widened(gradient) / _divisor(x, windows, counts_padding, override)
    planes, ones = shares.reshape(-1, 1, *windows.counts), shares.new_ones(1, 1, *windows.size)
    shape, window = (0, 0, *x.shape[-rank:]), (windows.stride, windows.padding, windows.dilation, 1)
    return _convolve_transposed(planes, ones, shape, *window).reshape(x.shape).to(x.dtype)


def _averaging(length: Any, count: Any, dtype: Any) -> Tensor:
    """The matrix that pools `length` elements adaptively into `count`."""
    outputs, inputs = counting(count, 0, 2), counting(length, 1, 2)
    start, end = outputs * length // count, ((outputs + 1) * length + count - 1) // count
    return ((inputs >= start) & (inputs < end)).to(dtype) / (end - start)


@rule(aten._adaptive_avg_pool2d_backward.default, aten._adaptive_avg_pool3d_backward.default)
def _adaptive_avg_pool_backward(operation: Any, gradient: Tensor, x: Tensor) -> Tensor:
    shares = widened(gradient)
    for axis in range(-2 if "2d" in operation.name() else -3, 0):
        matrix = _averaging(x.shape[axis], shares.shape[axis], shares.dtype)
        shares = (shares.movedim(axis, -1) @ matrix).movedim(-1, axis)
    return shares.to(x.dtype)


@rule(aten._adaptive_avg_pool3d.default)
def _adaptive_avg_pool3d(_: Any, x: Tensor, counts: Sequence[Any]) -> Tensor:
    """By PyTorch's decomposition for two axes, twice."""
    planes = aten._adaptive_avg_pool2d(widened(x).reshape(-1, *x.shape[-3:]), counts[1:])
    boxes = aten._adaptive_avg_pool2d(planes.flatten(2), [counts[0], counts[1] * counts[2]])
    return boxes.view(*x.shape[:-3], *counts).to(x.dtype)
