"""Compiling StableHLO, and what `jax.export` makes."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Unpack

import jax
import numpy as np

from .. import module as modules
from ..errors import ArgumentError, InputError, UnsupportedError
from ..frameworks import calls, mlir
from . import kernel, stablehlo

if TYPE_CHECKING:
    from ..options import Options, Source


def _read(source: Any) -> Any:
    """An `Exported`, or else a module of StableHLO's that is ours to change."""
    if isinstance(source, jax.export.Exported):
        return source
    if isinstance(source, jax.stages.Lowered):
        module = _read(source.as_text(debug_info=True))
        kernel.mark_as_jax(module)
        return module
    if hasattr(source, "operation"):
        source = mlir.text_of(source.operation)
    content, name = modules._read(bytes(source) if isinstance(source, bytearray) else source)
    # An export is a FlatBuffer, which starts with a small offset, and has bytecode inside.
    if content[2:4] != b"\0\0" or stablehlo.BYTECODE not in content:
        return stablehlo.parse(content, name)
    try:
        return jax.export.deserialize(bytearray(content))
    except ImportError:
        raise
    except Exception as error:  # FlatBuffers checks nothing, so damage can raise anything
        raise InputError(f"JAX cannot read {os.fsdecode(name)} as an export: {error}") from error


def _is_polymorphic(program: Any) -> bool:
    avals = program.in_avals if isinstance(program, jax.export.Exported) else ()
    return any(jax.export.is_symbolic_dim(size) for aval in avals for size in aval.shape)


def _convert_exported(exported: Any, avals: Any) -> calls.Program:
    def main(*values: Any) -> Any:
        args, kwargs = exported.in_tree.unflatten(values)
        return exported.call(*args, **kwargs)

    with jax.enable_x64(True):  # or else JAX would narrow the types that the export has
        return kernel.convert(jax.make_jaxpr(main)(*map(kernel.struct_of, avals)))


def _convert(program: Any) -> str:
    if _is_polymorphic(program):
        raise UnsupportedError("the export has symbolic sizes; export it with fixed ones")
    if isinstance(program, jax.export.Exported):
        return _convert_exported(program, program.in_avals).text
    stablehlo.lower(program)
    return mlir.text_of(program)


def convert(source: Source | bytearray | Any) -> str:
    """What `compile` takes, as MLIR that the command line and the C API read."""
    return _convert(_read(source))


class _PolymorphicModule(calls.AdaptedModule):
    """An export with symbolic sizes. It is compiled anew for each shape."""

    def __init__(self, exported: Any, options: Options) -> None:
        self._exported, self._options = exported, options
        self._kernels: dict[tuple[Any, ...], Any] = {}

    def main(self, *arguments: Any) -> Any:
        shapes = tuple(map(np.shape, arguments))
        if shapes not in self._kernels:
            wanted = self._exported.in_avals
            try:
                avals = [aval.update(shape=s) for aval, s in zip(wanted, shapes, strict=True)]
                program = _convert_exported(self._exported, avals)
            except ValueError as error:
                message = f"the export takes {wanted}, and not the shapes {shapes}: {error}"
                raise ArgumentError(message) from None
            self._kernels[shapes] = calls.load(program, self._options), program
        function, program = self._kernels[shapes]
        calls.note(calls.Call(function, arguments, lambda: program))
        return function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._exported.serialize(), self._options)


def _restore(serialized: bytearray, options: Options) -> modules.Module:
    return compile(serialized, **options)


def compile(source: Source | bytearray | Any, **options: Unpack[Options]) -> modules.Module:
    """Compiles StableHLO, with the options of `kernwright.compile`.

    `source` is a path, text, bytecode, an MLIR module, what `jax.jit(f).lower` or `jax.export`
    gives, or an export's bytes. An export's @main takes and gives the leaves of its pytrees.
    """
    program = _read(source)
    if _is_polymorphic(program):
        return _PolymorphicModule(program, options)
    return modules.compile(_convert(program), **options)
