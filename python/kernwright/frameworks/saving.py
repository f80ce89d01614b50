"""Writing an adapter's kernel as files that need no Python."""

import json
import os
import pathlib
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UsageError
from .calls import only_kernel

_KINDS = {"f": "F", "i": "I", "u": "U", "c": "C"}


def _type_name(dtype: Any) -> str:
    named = {"bool": "BOOL", "bfloat16": "BF16"}
    return named.get(dtype.name) or f"{_KINDS[dtype.kind]}{8 * dtype.itemsize}"


def write_safetensors(path: pathlib.Path, weights: Mapping[str, Any]) -> None:
    # The format allows no gaps, so the widest elements go first to keep each array aligned.
    ordered = sorted(weights.items(), key=lambda item: -item[1].itemsize)
    entries, end = {}, 0
    for name, array in ordered:
        span = [end, end := end + array.nbytes]
        entries[name] = {
            "dtype": _type_name(array.dtype),
            "shape": array.shape,
            "data_offsets": span,
        }
    header = json.dumps(entries).encode()
    header += b" " * (-(8 + len(header)) % 64)
    # A new file, since a running module may have mapped the old one.
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for _, array in ordered:
                file.write(array.reshape(-1).view("u1"))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save(function: Callable[..., object], path: str | os.PathLike[str], *arguments: object) -> None:
    """Writes the kernel that runs for these arguments as MLIR, whose entry is @main.

    Its weights, if it has any, go beside it, in a file with the suffix .safetensors.
    """
    source = pathlib.Path(path)
    if source.suffix == ".safetensors":
        raise UsageError(f"{source} is where the weights would go; name the .mlir file")
    text, weights = only_kernel(function, arguments).standalone()
    source.write_text(text, encoding="utf-8")
    if weights:
        write_safetensors(source.with_suffix(".safetensors"), weights)
