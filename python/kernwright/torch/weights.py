"""Parameters as a kernel's weights, which are packed once and must follow every update.

A tensor's version misses writes through `.data` and by fused optimizers. But PyTorch can mark a
storage as copy-on-write, and clears the mark whenever anything asks for a pointer to write through.
With no copy to share the memory, neither step moves or copies it. A parameter whose memory somebody
may already point to cannot be watched so, and is passed as an argument.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np
import torch
from torch._C import _data_address, _is_cow_tensor, _storage_Use_Count
from torch._C._dynamo.guards import TensorGuards
from torch.utils.dlpack import to_dlpack

from ..frameworks import calls
from ..module import Module
from .tracer import Tensor

if TYPE_CHECKING:
    from ..options import Options

# Packing costs about what this many calls save by it. A kernel starts with the most credit, and
# earns one for each call. Once that is spent, the parameters that keep changing become arguments.
_PACKING_COST = 16
_MOST_CREDIT = 64

_lock = threading.RLock()
_clock = itertools.count(1)
_marked_at: dict[int, int] = {}  # by address; kernels share parameters, and any may renew a mark
_last_mark = 0


class _Memory:
    """Shows a tensor to NumPy. PyTorch's own ways would clear the mark, or forbid a resize."""

    def __init__(self, tensor: Tensor) -> None:
        self.storage, size = tensor.untyped_storage(), tensor.element_size()
        self.__array_interface__ = {
            "version": 3,
            "data": (_data_address(tensor) + tensor.storage_offset() * size, True),
            "shape": tuple(tensor.shape),
            "strides": tuple(stride * size for stride in tensor.stride()),
            "typestr": f"|V{size}",
        }


def _as_array(tensor: Tensor) -> Any:
    name = str(tensor.dtype).removeprefix("torch.")
    dtype = ml_dtypes.bfloat16 if name == "bfloat16" else name
    if tensor.numel() == 0:
        return np.empty(tuple(tensor.shape), dtype)
    return np.asarray(_Memory(tensor.resolve_conj().resolve_neg())).view(dtype)


def _checkpoints() -> list[range]:
    """The addresses of the private mappings of safetensors files and of `torch.save`'s."""
    found = []
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        for span, access, *_, path in (line.rstrip("\n").split(maxsplit=5) for line in maps):
            if access == "rw-p" and path.startswith("/") and not path.startswith("/dev/"):
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    head = file.read(9)
                    if head.startswith(b"PK") or head.endswith(b"\0\0{"):
                        found.append(range(*(int(end, 16) for end in span.split("-"))))
    return found


def _mark(tensor: Tensor, checkpoints: Callable[[], list[range]]) -> bool:
    """False if a write to the tensor might go unnoticed."""
    global _last_mark
    storage = tensor.untyped_storage()
    owners = _storage_Use_Count(storage._cdata) - 1  # but for the Python object
    if not tensor.nbytes or tensor.nbytes != storage.nbytes() or tensor.dtype == torch.complex128:
        return False
    if _is_cow_tensor(tensor) and _data_address(tensor) in _marked_at:
        return True
    if owners > 1 or tensor._use_count() > 1 or storage.is_shared():
        return False
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        if not storage.resizable():  # its memory is NumPy's or a file's
            if not any(_data_address(tensor) in span for span in checkpoints()):
                return False
            tensor.data = tensor.detach().clone()
        torch._lazy_clone(tensor.detach())
    _last_mark = _marked_at[_data_address(tensor)] = next(_clock)
    return True


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype


class _Binding:
    """A kernel, loaded with one module's parameters."""

    def __init__(self, tensors: Sequence[Tensor], watched: list[bool]) -> None:
        self.watched, self.time = watched, _last_mark
        self.passed = [i for i, is_watched in enumerate(watched) if not is_watched]
        own = list(itertools.compress(tensors, watched))
        self.addresses, self.layouts = list(map(_data_address, own)), list(map(_layout, own))
        self.guards = TensorGuards(*own, dynamic_dims_sizes=None, dynamic_dims_strides=None)
        self.function: Any = None

    def is_current(self, tensors: Sequence[Tensor]) -> bool:
        watched = list(itertools.compress(tensors, self.watched)) if self.passed else tensors
        # PyTorch's guards are quick, but also fail on what does not matter here, such as a mode.
        if not self.guards.check(*watched) and list(map(_layout, watched)) != self.layouts:
            return False
        if list(map(_data_address, watched)) != self.addresses:
            return False
        if not all(map(_is_cow_tensor, watched)):
            return False
        if (now := _last_mark) != self.time:
            if any(_marked_at[address] > self.time for address in self.addresses):
                return False
            self.time = now
        return True

    def changes(self, tensors: Sequence[Tensor]) -> set[int]:
        positions = itertools.compress(range(len(tensors)), self.watched)
        return {
            i
            for i, address, layout in zip(positions, self.addresses, self.layouts, strict=True)
            if (_data_address(tensors[i]), _layout(tensors[i])) != (address, layout)
            or not _is_cow_tensor(tensors[i])
            or _marked_at[address] > self.time
        }


class Kernel:
    """A graph's kernel. `names` has the positions of the arguments that may become weights."""

    def __init__(
        self,
        text: Callable[[Mapping[int, str]], str],
        names: Mapping[int, str],
        options: Options,
        standalone: Callable[[Mapping[str, Any]], calls.Program],
    ) -> None:
        self._text, self._names, self._options = text, names, options
        self._positions, self._standalone = list(names), standalone
        self._bindings: dict[int, _Binding] = {}  # PyTorch uses one graph for equal modules
        self._changing: set[int] = set()
        self._credit = _MOST_CREDIT

    @functools.cached_property
    def _unbound(self) -> Any:
        return calls.load(calls.Program(self._text({}), {}), self._options)

    def call(self, tensors: Sequence[Tensor], *arguments: Any) -> Any:
        if not tensors:
            function = self._unbound
        else:
            binding = self._bindings.get(id(tensors[0]))
            if binding is None or not binding.is_current(tensors):
                with _lock:
                    binding = self._bind(tensors, binding)
            self._credit += 1
            function = binding.function
            if binding.passed:
                arguments = self._merge(binding, tensors, arguments)
        if calls.recording:
            arrays = dict(zip(self._names.values(), map(_as_array, tensors), strict=True))
            # A tool calls the kernel again and again, which must not update the user's tensors.
            own = tuple(x.clone() if isinstance(x, torch.Tensor) else x for x in arguments)
            calls.note(calls.Call(function, own, lambda: self._standalone(arrays)))
        return function(*arguments)

    def _merge(self, binding: _Binding, tensors: Sequence[Tensor], arguments: Any) -> Any:
        merged = list(arguments)
        for count, i in enumerate(binding.passed):
            lent = to_dlpack(tensors[i].resolve_conj().resolve_neg())
            merged.insert(self._positions[i] - i + count, lent)
        return tuple(merged)

    def _bind(self, tensors: Sequence[Tensor], old: _Binding | None) -> _Binding:
        self._credit = min(self._credit, _MOST_CREDIT) - (_PACKING_COST if old else 2)
        if self._credit < 0:
            self._changing |= old.changes(tensors) if old else {*range(len(tensors))}
            self._credit = _MOST_CREDIT
        checkpoints = functools.cache(_checkpoints)
        watched = [i not in self._changing and _mark(t, checkpoints) for i, t in enumerate(tensors)]
        binding = _Binding(tensors, watched)
        names = dict(itertools.compress(self._names.items(), watched))
        if names:
            arrays = map(_as_array, itertools.compress(tensors, watched))
            weights = dict(zip(names.values(), arrays, strict=True))
            if old and old.watched == watched:
                binding.function = old.function
                Module(calls.code_of(old.function)).set_weights(weights)
            else:
                program = calls.Program(self._text(names), weights)
                binding.function = calls.load(program, self._options)
        else:
            binding.function = self._unbound
        if old is None:
            weakref.finalize(tensors[0], self._bindings.pop, id(tensors[0]), None)
        self._bindings[id(tensors[0])] = binding
        return binding
