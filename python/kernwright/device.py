"""Vulkan devices, and arrays that stay on them between calls."""

from typing import TYPE_CHECKING, NamedTuple

from . import _core
from ._imports import importing

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Device(NamedTuple):
    """One that Vulkan offers."""

    device: str  # what `compile` and `to_device` take: "vulkan:0"
    name: str
    kind: str  # "discrete", "integrated", "virtual", "software" or "other"
    preferred: bool  # this is what plain "vulkan" means
    version: str
    types: str  # the elements that it computes on: "i32 f16 f32"
    memory: int
    max_array: int  # in bytes, as is `memory`


class Usage(NamedTuple):
    """Totals so far, over all devices. `bench` gives the times."""

    launches: int
    bytes_to_device: int
    bytes_from_device: int
    submits: int = 0
    recordings: int = 0  # lists of up to 16 launches that were new, and so not replayed


def devices() -> list[Device]:
    """Every Vulkan device. Having none is an error that says what to install."""
    return [Device(*device) for device in _core.list_devices()]


def usage() -> Usage:
    """What this process has launched and copied so far."""
    return Usage(*_core.read_usage())


def to_device(array: "ArrayLike", device: str = "vulkan") -> _core.DeviceArray:
    """Copies an array to the device, for functions that were compiled for it."""
    with importing:
        import numpy as np

    given = np.asarray(array)
    native = given.dtype if given.dtype.isnative else given.dtype.newbyteorder()
    host = given.astype(native, order="C")
    return _core.keep(host, host.ctypes.data, host.nbytes, device)
