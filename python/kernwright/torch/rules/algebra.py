"""Products, attention, triangular algebra and Fourier transforms."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..tracer import Refused, Tensor, aten, current, emit, foreign, foreign_results, is_unused, rule
from .shapes import counting, is_empty, same
from .types import filled, parts, widened, wider


@rule(aten.mm.default, aten.bmm.default)
def _product(operation: Any, a: Tensor, b: Tensor) -> Tensor:
    if is_empty(a.shape) or is_empty(b.shape):
        return filled([*a.shape[:-1], b.shape[-1]], 0, a.dtype)
    if a.is_complex():
        (x, y), (u, v) = parts(a), parts(b)
        return torch.complex(x @ u - y @ v, x @ v + y @ u)
    return emit(operation, widened(a), widened(b)).to(a.dtype)


@rule(aten.addmm.default)
def _addmm(_: Any, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """PyTorch's decomposition multiplies by both factors, even if they are 1."""
    dtype = wider(a.dtype)
    if not dtype.is_floating_point and not dtype.is_complex:
        alpha, beta = int(alpha), int(beta)
    product = a.to(dtype) @ b.to(dtype)
    product = product if alpha == 1 else product * alpha
    return (product if beta == 0 else torch.add(product, bias.to(dtype), alpha=beta)).to(a.dtype)


def _share_heads(query: Tensor, *others: Tensor) -> list[Tensor]:
    """Keys and values, repeated for each head of the query that uses them."""
    batch, heads = query.shape[:2]
    return [
        x
        if same(x.shape[0], batch) and same(x.shape[1], heads)
        else x[:, :, None].expand(batch, -1, heads // x.shape[1], -1, -1).flatten(1, 2)
        for x in others
    ]


def _hide_later(scores: Tensor, query: Tensor, key: Tensor) -> Tensor:
    visible = counting(key.shape[2], 1, 2) <= counting(query.shape[2], 0, 2)
    return torch.where(visible, scores, -math.inf)


def _scale(query: Tensor, given: float | None) -> float:
    return int(query.shape[-1]) ** -0.5 if given is None else given


def _scores(query: Tensor, key: Tensor, causal: bool, mask: Tensor | None, scale: Any) -> Tensor:
    scores = query @ key.mT * _scale(query, scale)
    scores = _hide_later(scores, query, key) if causal else scores
    return scores if mask is None else scores + mask


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    causal: bool = False,
    mask: Tensor | None = None,
    scale: float | None = None,
) -> Tensor:
    dtype, (query, key, value) = query.dtype, map(widened, (query, key, value))
    key, value = _share_heads(query, key, value)
    if mask is not None:
        if causal:
            mask, causal = _hide_later(mask, query, key), False
        mask = mask.to(query.dtype).expand(*query.shape[:3], key.shape[2])
    usual = _scale(query, None)
    if scale is not None and not math.isclose(scale, usual, rel_tol=1e-9):
        query = query * (scale / usual)  # torch-mlir takes no other
    like = current().predict(torch.empty, [*query.shape[:3], value.shape[3]], dtype=query.dtype)
    operands = query, key, value, mask, 0.0, causal
    return current().record(aten.scaled_dot_product_attention.default, operands, {}, like).to(dtype)


@rule(aten._scaled_dot_product_flash_attention_for_cpu.default)
def _attention(
    operation: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0,
    causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Any:
    result = attend(query, key, value, causal, attn_mask, scale)
    if is_unused(operation, 1):
        return result, filled(query.shape[:3], 0, wider(query.dtype))
    query, key = widened(query), widened(key)
    sums = _scores(query, _share_heads(query, key)[0], causal, attn_mask, scale).logsumexp(-1)
    return result, torch.where(sums == -math.inf, 0, sums)


@rule(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def _attention_backward(
    _: Any, *operands: Any, attn_mask: Tensor | None = None, scale: float | None = None
) -> Any:
    gradient, query, own_key, own_value, result, sums = map(widened, operands[:6])
    key, value = _share_heads(query, own_key, own_value)
    scale = _scale(query, scale)
    weights = (_scores(query, key, operands[7], attn_mask, scale) - sums[..., None]).exp()
    of_scores = weights * (gradient @ value.mT - (gradient * result).sum(-1, True)) * scale
    of_key, of_value = (
        shared.unflatten(1, (own.shape[1], -1)).sum(2).sum_to_size(own.shape)
        for shared, own in ((of_scores.mT @ query, own_key), (weights.mT @ gradient, own_value))
    )
    return tuple(x.to(operands[1].dtype) for x in (of_scores @ key, of_key, of_value))


def _first_failure(holds: Tensor) -> Tensor:
    """LAPACK's `info`: the place of the first pivot that is unfit, counted from 1; or else 0."""
    size = holds.shape[-1]
    failed = torch.where(holds, size, counting(size)).amin(-1)
    return torch.where(failed == size, 0, failed + 1).int()


def _checked(info: Tensor, name: str, check_errors: bool) -> Tensor:
    if check_errors:
        aten._linalg_check_errors(info, name, is_matrix=info.ndim == 0)
    return info


@rule(aten.linalg_cholesky_ex.default)
def _cholesky(_: Any, x: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    if is_empty(x.shape):
        return x, filled(x.shape[:-2], 0, torch.int32)
    lower = foreign(
        "stablehlo.cholesky", [widened(x.mT if upper else x)], x.shape, x.dtype, lower="true"
    ).tril()
    info = _first_failure(lower.diagonal(0, -2, -1) > 0)
    return lower.mT if upper else lower, _checked(info, "linalg.cholesky_ex", check_errors)


@rule(aten.linalg_solve_triangular.default)
def _solve_triangular(
    operation: Any,
    a: Tensor,
    b: Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
) -> Tensor:
    shape = current().predict(operation, a, b, upper=upper, left=left).shape
    if is_empty(shape):
        return filled(shape, 0, b.dtype)
    flags = {"left_side": left, "lower": not upper, "unit_diagonal": unitriangular}
    return foreign(
        "stablehlo.triangular_solve",
        [a.expand(*shape[:-2], -1, -1), b.expand(shape)],
        shape,
        b.dtype,
        transpose_a="#stablehlo<transpose NO_TRANSPOSE>",
        **{name: str(flag).lower() for name, flag in flags.items()},
    )


@rule(aten.cholesky_solve.default)
def _cholesky_solve(_: Any, b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower, solve = factor.mH if upper else factor, torch.linalg.solve_triangular
    return solve(lower.mH, solve(lower, b, upper=False), upper=True)


def _lu(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The factors, LAPACK's pivots and `info`, and the order of the rows."""
    *batch, rows, columns = x.shape
    steps = torch.sym_min(rows, columns)
    if is_empty(x.shape):
        pivots, info = (filled(shape, 0, torch.int32) for shape in ([*batch, steps], batch))
        return x, pivots, info, counting(rows).expand(*batch, rows)
    types = [(x.shape, x.dtype), ([*batch, steps], torch.int32), ([*batch, rows], torch.int32)]
    target = '"LuDecomposition"'
    both, pivots, order = foreign_results(
        "stablehlo.custom_call", [x], types, call_target_name=target
    )
    return both, pivots + 1, _first_failure(both.diagonal(0, -2, -1) != 0), order.long()


@rule(aten.linalg_lu_factor_ex.default)
def _lu_factor(_: Any, x: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot:
        raise Refused("PyTorch has it on the CPU only with pivots")
    both, pivots, info, _ = _lu(x)
    return both, pivots, _checked(info, "linalg.lu_factor_ex", check_errors)


@rule(aten._linalg_solve_ex.default)
def _solve(_: Any, a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    if not left:
        raise Refused("it has no rule for left=False")
    is_vector = b.ndim == 1 or (b.ndim == a.ndim - 1 and b.shape == a.shape[:-1])
    both, pivots, info, order = _lu(a)
    sides, order = torch.broadcast_tensors(b[..., None] if is_vector else b, order[..., None])
    solve = torch.linalg.solve_triangular
    x = solve(
        both, solve(both, sides.gather(-2, order), upper=False, unitriangular=True), upper=True
    )
    return x[..., 0] if is_vector else x, both, pivots, _checked(info, "linalg.solve", check_errors)


@rule(aten.linalg_inv_ex.default)
def _inverse(_: Any, x: Tensor, *, check_errors: bool = False) -> Any:
    identity = torch.eye(x.shape[-1], dtype=x.dtype).expand(x.shape)
    return aten._linalg_solve_ex(x, identity, check_errors=check_errors)[::3]


@rule(aten._linalg_det.default, aten._linalg_slogdet.default)
def _determinant(operation: Any, x: Tensor) -> Any:
    both, pivots, _, _ = _lu(x)
    diagonal = both.diagonal(0, -2, -1)
    signed = torch.where(pivots == counting(x.shape[-1]) + 1, diagonal, -diagonal)
    if operation is aten._linalg_det.default:
        return signed.prod(-1), both, pivots
    return signed.sgn().prod(-1), diagonal.abs().log().sum(-1), both, pivots


def _transform(kind: str, x: Tensor, axis: int, length: Any) -> Tensor:
    """Along one axis. StableHLO's inverses divide by the length."""
    x, length = x.movedim(axis, -1), int(length)
    shape = [*x.shape[:-1], length // 2 + 1 if kind == "RFFT" else length]
    dtype = x.dtype.to_real() if kind == "IRFFT" else x.dtype.to_complex()
    settings = {"fft_type": f"#stablehlo<fft_type {kind}>", "fft_length": f"array<i64: {length}>"}
    return foreign("stablehlo.fft", [x], shape, dtype, **settings).movedim(-1, axis)


def _normalize(x: Tensor, count: Any, normalization: int, is_divided: bool) -> Tensor:
    """PyTorch's 0, 1 and 2 divide by 1, by the count's root and by the count."""
    factor = int(count) ** (is_divided - normalization / 2)
    if factor == 1:
        return x
    return torch.view_as_complex(torch.view_as_real(x) * factor) if x.is_complex() else x * factor


@rule(aten._fft_c2c.default)
def _fft(_: Any, x: Tensor, axes: Sequence[int], normalization: int, forward: bool) -> Tensor:
    for axis in axes:
        x = _transform("FFT" if forward else "IFFT", x, axis, x.shape[axis])
    return _normalize(x, math.prod(x.shape[axis] for axis in axes), normalization, not forward)


@rule(aten._fft_r2c.default)
def _real_fft(_: Any, x: Tensor, axes: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    if not onesided:
        return aten._fft_c2c(x.to(x.dtype.to_complex()), axes, normalization, True)
    y = aten._fft_c2c(_transform("RFFT", x, axes[-1], x.shape[axes[-1]]), axes[:-1], 0, True)
    return _normalize(y, math.prod(x.shape[axis] for axis in axes), normalization, False)


@rule(aten._fft_c2r.default)
def _inverse_real_fft(
    _: Any, x: Tensor, axes: Sequence[int], normalization: int, length: Any
) -> Tensor:
    x = aten._fft_c2c(x.narrow(axes[-1], 0, length // 2 + 1), axes[:-1], 2, False)
    y = _transform("IRFFT", x, axes[-1], length)
    return _normalize(y, math.prod(y.shape[axis] for axis in axes), normalization, True)


@rule(aten.addbmm.default)
def _addbmm(_: Any, bias: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


@rule(aten.cholesky_inverse.default)
def _cholesky_inverse(_: Any, factor: Tensor, upper: bool = False) -> Tensor:
    return torch.cholesky_solve(torch.eye(factor.shape[-1], dtype=factor.dtype), factor, upper)
