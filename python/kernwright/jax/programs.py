"""Compiling StableHLO, and what `jax.export` makes."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from .. import module as modules
from ..frameworks import mlir
from . import stablehlo

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..options import Options, Source


def compile(source: Source, **options: Unpack[Options]) -> modules.Module:
    content, name = modules._read(source)
    module = stablehlo.parse(content, os.fsdecode(name))
    stablehlo.lower(module)
    return modules.compile(mlir.text_of(module), **options)
