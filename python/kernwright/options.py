"""The types of what `compile` and its kin take, for annotations."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol, TypedDict

from .target import Target

Path = str | os.PathLike[str]


class MlirModule(Protocol):
    """A module or an operation of MLIR's Python bindings, in any project's build of them."""

    @property
    def operation(self) -> Any: ...


# A path, or else the source itself: text, or bytes such as MLIR's bytecode and LLVM's bitcode.
Source = Path | bytes | MlirModule

# A .safetensors file, the .index.json of several, the bytes of one, or arrays by name; or a list.
Weights = Path | bytes | Mapping[str, Any] | Iterable[Path | bytes | Mapping[str, Any]]


class Options(TypedDict, total=False):
    """Keyword arguments. With none: every public function, at -O3, for this CPU."""

    entries: str | Iterable[str]  # compile only these functions and what they reach
    level: Literal[0, 1, 2, 3, "s", "z"] | None
    target: Target | str | Mapping[str, Any] | None  # by default, that of `with Target(...)`
    device: str | None  # "cpu", "vulkan" or "vulkan:N"
    threads: int | None  # the most that one call uses
    timeout: float | None  # the seconds after which a call is stopped
    check: bool  # add the checks that cost more, such as for freed memory
    unchecked: bool  # leave out the checks of bounds
    fast_math: bool
    precision: str | None  # "bf16" lets products round their f32 inputs
    weights: Weights | None  # the values of extern globals
    plain_loops: bool  # lower linalg to its plain loops, with no schedule
    interpret: bool  # compile nothing; the reference interpreter runs each call
    passes: str | None  # a pass pipeline in place of the default
    llvm_options: str | Iterable[str]  # for this compile only: "-unroll-count=4"
    libraries: Path | Iterable[Path]  # shared libraries that define what the kernel declares
    symbols: dict[str, Any]  # the same, by name: addresses, or ctypes functions
    cache: bool
