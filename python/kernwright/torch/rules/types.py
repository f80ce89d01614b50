"""Types. torch-mlir promotes them wrongly in places, takes uint8 and bool as signed, and rounds
each step in 16 bits. So every operand reaches it in the type that the operation computes in, and it
sees a uint8 only as the int8 of the same bits."""

from typing import Any

import torch

from ..tracer import SYMBOLIC, Refused, Tensor, aten, current, emit, prims, rule

_WIDER = {
    torch.bool: torch.int8,
    torch.uint8: torch.int16,
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
}


def wider(dtype: Any) -> Any:
    return _WIDER.get(dtype, dtype)


def widened(x: Tensor) -> Tensor:
    if x.is_complex():
        raise Refused("it has no rule for complex numbers")
    return x.to(wider(x.dtype))


def element_name(dtype: Any) -> str:
    """In MLIR."""
    if dtype.is_complex:
        return f"complex<{element_name(dtype.to_real())}>"
    named = {torch.bool: "i1", torch.bfloat16: "bf16"}
    return named.get(dtype) or f"{'f' if dtype.is_floating_point else 'i'}{8 * dtype.itemsize}"


def is_integer(dtype: Any) -> bool:
    """A bool counts as one."""
    return not dtype.is_floating_point and not dtype.is_complex


def parts(z: Tensor) -> tuple[Tensor, Tensor]:
    pairs = torch.view_as_real(z)
    return pairs[..., 0], pairs[..., 1]


@rule(aten.complex.default)
def _complex(_: Any, real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imaginary), -1))


def as_tensor(x: Any, dtype: Any) -> Tensor:
    return x.to(dtype) if isinstance(x, torch.Tensor) else filled([], x, dtype)


def filled(shape: Any, value: Any, dtype: Any) -> Tensor:
    if dtype.is_complex:
        pair = (value, 0) if isinstance(value, SYMBOLIC) else (value.real, value.imag)
        return torch.complex(*(filled([], part, dtype.to_real()) for part in pair)).expand(shape)
    if isinstance(value, SYMBOLIC):
        exact = torch.float64 if isinstance(value, torch.SymFloat) else torch.int64
        value = torch.sym_ite(value, 1, 0) if isinstance(value, torch.SymBool) else value
        return emit(aten.full.default, [], value, dtype=exact).to(dtype).expand(shape)
    if dtype == torch.bool:
        value = int(bool(value))
    elif is_integer(dtype):
        limits = torch.iinfo(dtype)
        value = (int(value) - limits.min) % 2**limits.bits + limits.min
    elif torch.finfo(wider(dtype)).max < abs(value := float(value)) < torch.inf:
        return filled(shape, value, torch.float64).to(dtype)
    if dtype in _WIDER:
        return emit(aten.full.default, shape, value, dtype=wider(dtype)).to(dtype)
    return emit(aten.full.default, shape, value, dtype=dtype)


@rule(prims.convert_element_type)
def cast(_: Any, x: Tensor, dtype: Any) -> Tensor:
    if x.dtype == dtype:
        return x
    if x.is_complex() and dtype.is_complex:
        return torch.view_as_complex(torch.view_as_real(x).to(dtype.to_real()))
    if dtype == torch.bool:
        return x != 0
    if x.is_complex():
        return parts(x)[0].to(dtype)
    if dtype.is_complex:
        return torch.complex(x.to(dtype.to_real()), filled([], 0, dtype.to_real()))
    if x.is_floating_point() and dtype in (torch.uint8, torch.int8, torch.int16):
        x = x.to(torch.int64)  # so that it wraps, as in PyTorch
    elif wider(x.dtype) == torch.float32 != x.dtype and dtype != torch.float32:
        x = x.to(torch.float32)
    elif x.dtype == torch.uint8 and dtype != torch.int8:
        return (_convert(x, torch.int16) & 255).to(dtype)
    return _convert(x, dtype)


def _convert(x: Tensor, dtype: Any) -> Tensor:
    tracer, seen = current(), torch.int8 if dtype == torch.uint8 else dtype
    like = tracer.predict(torch.empty, x.shape, dtype=dtype)
    return tracer.record(prims.convert_element_type.default, (x, seen), {}, like)


def check_placement(settings: dict[str, Any]) -> None:
    device, layout = settings.get("device") or "cpu", settings.get("layout") or torch.strided
    if torch.device(device).type != "cpu" or layout != torch.strided:
        raise Refused(f"its result is {layout} on {device}, and not dense on the CPU")


@rule(aten._to_copy)
def _to_copy(operation: Any, x: Tensor, dtype: Any = None, **settings: Any) -> Tensor:
    check_placement(settings)
    return cast(operation, x, dtype or x.dtype)
