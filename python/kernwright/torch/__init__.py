"""PyTorch's modules and functions, compiled by Kernwright.

>>> fast = torch.compile(model, backend="kernwright")
"""

from ..frameworks.packages import require

require("torch")

import torch._dynamo

from ..frameworks.saving import save
from .dynamo import backend
from .exported import compile

__all__ = ["backend", "compile", "save"]

# An installed package is found through its entry point, and PyTorch takes no name twice.
if "kernwright" not in torch._dynamo.list_backends():
    torch._dynamo.register_backend(backend, "kernwright")
