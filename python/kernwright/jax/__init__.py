"""JAX's functions and StableHLO's programs, compiled by Kernwright.

>>> fast = kernwright.jax.jit(jax.value_and_grad(loss))
"""

from ..frameworks.packages import require

require("jax")

from ..frameworks.saving import save
from .programs import compile, convert
from .tracing import jit

__all__ = ["compile", "convert", "jit", "save"]
