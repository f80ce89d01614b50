"""Importing a framework, or saying what to install."""

import importlib
import re
from importlib import metadata

from ..errors import Error

# For each extra of pyproject.toml, its packages and their oldest versions.
NEEDED = {
    "jax": {"jax": "0.10", "jaxlib": "0.10"},
    "torch": {"torch": "2.13", "torch_mlir": "20261001", "ml_dtypes": "0.5"},
}


class MissingFrameworkError(Error, ImportError):
    """A package that an adapter needs is absent, or too old."""


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def require(extra: str) -> None:
    for package, oldest in NEEDED[extra].items():
        try:
            module = importlib.import_module(package)
            version = getattr(module, "__version__", None) or metadata.version(package)
        except ImportError as error:
            problem = f"which cannot be imported ({error})"
        else:
            if _numbers(version) >= _numbers(oldest):
                continue
            problem = f"but has {version}"
        raise MissingFrameworkError(
            f"kernwright.{extra} needs {package.replace('_', '-')} {oldest} or later, {problem}. "
            f'Run: pip install "kernwright[{extra}]"'
        )
