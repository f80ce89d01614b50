"""Layers whose decomposition is missing, or costs more than it must."""

import math
from typing import Any

import torch
from torch.nn import functional

from ..tracer import Tensor, aten, current, rule
from .algebra import attend
from .shapes import counting, is_empty
from .types import filled, widened


@rule(aten._native_batch_norm_legit_no_training.default)
def _batch_norm(operation: Any, x: Tensor, *operands: Any) -> Any:
    """One product and one sum an element, as in PyTorch's kernel; the rest is work on weights."""
    weight, bias, mean, variance, _, epsilon = operands
    scale = (widened(variance) + epsilon).rsqrt()
    scale = scale if weight is None else scale * weight
    shift = -mean * scale if bias is None else bias - mean * scale
    along = [-1, *[1] * (x.ndim - 2)]
    y = widened(x) * scale.view(along) + shift.view(along)
    unused = current().predict(operation, x, *operands)[1:]
    return y.to(x.dtype), *(filled(like.shape, 0, like.dtype) for like in unused)


def _bags(indices: Tensor, offsets: Tensor, count: Any) -> Tensor:
    """The bag of each index; `count` for those after the last bag."""
    starts = filled([indices.shape[0] + 1], 0, torch.int64)
    starts = starts.scatter_add(0, offsets.long(), torch.ones_like(offsets, dtype=torch.int64))
    return (starts.cumsum(0)[:-1] - 1).clamp(max=count)


@rule(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def _embedding_bag(
    operation: Any, table: Tensor, indices: Tensor, offsets: Tensor, *settings: Any
) -> Any:
    """Only the first result has a value: the others are for a gradient that nothing converts."""
    defaults: tuple[Any, ...] = False, 0, False, None, False, -1
    _, mode, _, weights, _, padding = settings + defaults[len(settings) :]
    likes = current().predict(operation, table, indices, offsets, *settings)
    count, width = likes[0].shape
    rows = widened(torch.embedding(table, indices))
    rows = rows if weights is None else rows * weights[:, None]
    bags = torch.where(indices == padding, count, _bags(indices, offsets, count))
    result = filled([count + 1, width], 0, rows.dtype).scatter_reduce(
        0,
        bags[:, None].expand(rows.shape),
        rows,
        ("sum", "mean", "amax")[mode],
        include_self=mode == 0,
    )
    return result[:count].to(table.dtype), *(filled(x.shape, 0, x.dtype) for x in likes[1:])


@rule(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def _adaptive_max_pool(_: Any, x: Tensor, counts: list[Any]) -> Any:
    """Each window is filled up to the longest by repeating its last element."""
    rank, places = len(counts), 0
    if is_empty(x.shape) or is_empty(counts):
        shape = [*x.shape[:-rank], *counts]
        return filled(shape, 0, x.dtype), filled(shape, 0, torch.int64)
    for axis, (length, count) in enumerate(
        zip(map(int, x.shape[-rank:]), map(int, counts), strict=True)
    ):
        longest = max(-(-(i + 1) * length // count) - i * length // count for i in range(count))
        outputs = counting(count, axis, 2 * rank)
        last = ((outputs + 1) * length + count - 1) // count - 1
        taps = outputs * length // count + counting(longest, rank + axis, 2 * rank)
        places = places * length + torch.minimum(taps, last)
    places = torch.flatten(places, rank)
    best, tap = x.flatten(-rank)[..., places].max(-1)
    return best, places.expand(*tap.shape, -1).gather(-1, tap[..., None]).squeeze(-1)


@rule(aten._cdist_forward.default)
def _distances(_: Any, a: Tensor, b: Tensor, power: float, mode: Any) -> Tensor:
    differences = widened(a).unsqueeze(-2) - widened(b).unsqueeze(-3)
    if is_empty(differences.shape):
        return filled(differences.shape[:-1], 0, a.dtype)
    return torch.linalg.vector_norm(differences, power, -1).to(a.dtype)


@rule(*(getattr(aten, f"replication_pad{rank}d_backward").default for rank in (1, 2, 3)))
def _replication_backward(_: Any, gradient: Tensor, x: Tensor, widths: list[Any]) -> Tensor:
    for i, low in enumerate(widths[::2], 1):
        sources = (counting(gradient.shape[-i]) - low).clamp(0, x.shape[-i] - 1)
        shape = [*gradient.shape[:-i], *x.shape[-i:]]
        gradient = gradient.new_zeros(shape).index_add(-i, sources, gradient)
    return gradient


@rule(aten._native_multi_head_attention.default)
def _multi_head_attention(_: Any, *operands: Any) -> Any:
    """What nn.MultiheadAttention calls in inference. Its mask is true where a key is hidden."""
    *inputs, _, heads, weight, bias, out_weight, out_bias = operands[:9]
    defaults: tuple[Any, ...] = None, True, True, None
    mask, gives_weights, averages, mask_kind = operands[9:] + defaults[len(operands) - 9 :]
    query, key, value = (
        functional.linear(*parts).unflatten(-1, (heads, -1)).transpose(1, 2)
        for parts in zip(inputs, weight.chunk(3), bias.chunk(3), strict=True)
    )
    shares = query.new_empty(0)
    if mask is None and not gives_weights:
        mixed = attend(query, key, value)
    else:
        scores = query @ key.mT * int(query.shape[-1]) ** -0.5
        if mask is not None:
            mask = mask[:, None, None] if mask_kind == 1 and mask.ndim == 2 else mask
            scores = scores.masked_fill(mask.bool(), -math.inf)
        mixed = (each := scores.softmax(-1)) @ value
        if gives_weights:
            shares = each.mean(1) if averages else each
    return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), shares


@rule(aten._transformer_encoder_layer_fwd.default)
def _encoder_layer(_: Any, x: Tensor, *operands: Any) -> Tensor:
    """What nn.TransformerEncoderLayer calls in inference."""
    is_gelu, normalizes_first, epsilon = operands[6:9]
    first_norm, second_norm, up, down = (operands[i : i + 2] for i in range(9, 17, 2))
    mask, mask_kind = (*operands[17:], None, None)[:2]

    def mix(y: Tensor) -> Tensor:
        settings = mask, False, True, mask_kind
        return aten._native_multi_head_attention(y, y, y, *operands[:6], *settings)[0]

    def feed(y: Tensor) -> Tensor:
        activation = functional.gelu if is_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *up)), *down)

    for part, (weight, bias) in ((mix, first_norm), (feed, second_norm)):
        if normalizes_first:
            x = x + part(functional.layer_norm(x, x.shape[-1:], weight, bias, epsilon))
        else:
            x = functional.layer_norm(x + part(x), x.shape[-1:], weight, bias, epsilon)
    return x
