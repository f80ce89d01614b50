"""Runs, measures and explains kernels written in MLIR or LLVM IR.

>>> module = kernwright.compile("matmul.mlir")
>>> c = module.matmul(a, b)
"""

from . import _core
from ._core import DeviceArray, Function
from ._imports import importing
from .module import Module, compile, emit, export, load

__version__ = _core.version
__all__ = ["DeviceArray", "Function", "Module", "compile", "emit", "export", "load"]

# Importing even `typing` takes longer than a cached compile, so the rest comes on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import blocks as blocks
    from . import calibration as calibration
    from . import device as device
    from . import errors as errors
    from . import explanation as explanation
    from . import jax as jax
    from . import listeners as listeners
    from . import sim as sim
    from . import target as target
    from . import torch as torch
    from .blocks import measure as measure
    from .blocks import predict as predict
    from .calibration import calibrate as calibrate
    from .comparison import compare as compare
    from .device import devices as devices
    from .device import to_device as to_device
    from .errors import Error as Error
    from .explanation import explain as explain
    from .explanation import explain_program as explain_program
    from .frameworks.calls import kernels as kernels
    from .optimizer import optimize as optimize
    from .sim import simulate as simulate
    from .timing import bench as bench
    from .timing import profile as profile
    from .verification import verify as verify
else:
    _HOMES = {
        "blocks": "blocks",
        "measure": "blocks",
        "predict": "blocks",
        "calibration": "calibration",
        "calibrate": "calibration",
        "compare": "comparison",
        "device": "device",
        "devices": "device",
        "to_device": "device",
        "errors": "errors",
        "listeners": "listeners",
        "sim": "sim",
        "simulate": "sim",
        "target": "target",
        "Error": "errors",
        "explanation": "explanation",
        "explain": "explanation",
        "explain_program": "explanation",
        "optimize": "optimizer",
        "bench": "timing",
        "profile": "timing",
        "verify": "verification",
        "kernels": "frameworks.calls",
        "jax": "jax",
        "torch": "torch",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'kernwright' has no attribute '{name}'")
        with importing:
            home = __import__(f"kernwright.{_HOMES[name]}", fromlist=[name])
        globals()[name] = home if name == _HOMES[name] else getattr(home, name)
        return globals()[name]

    def __dir__():
        # Tools such as `help` get each name that is listed, and an adapter needs its framework.
        return sorted({*globals(), *_HOMES.keys() - {"jax", "torch"}})
