"""The operations that go to torch-mlir, each in the one form that it converts rightly.

A rule takes the operation and its arguments. If it gives NotImplemented, PyTorch's decomposition is
used. tests/frameworks/opinfo.py holds all of them to eager PyTorch.
"""

from . import algebra, effects, indexing, layers, pointwise, reductions, shapes, special, windows

__all__ = [
    "algebra",
    "effects",
    "indexing",
    "layers",
    "pointwise",
    "reductions",
    "shapes",
    "special",
    "windows",
]
