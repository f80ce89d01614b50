"""JAX's functions and StableHLO's programs, compiled by Kernwright."""

from ..frameworks.packages import require

require("jax")

from .programs import compile  # noqa: E402

__all__ = ["compile"]
