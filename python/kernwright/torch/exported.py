"""Compiling what `torch.export` makes."""

from __future__ import annotations

import io
import operator
import os
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import torch
from torch._export.utils import _check_input_constraints_for_graph
from torch.export._tree_utils import reorder_kwargs
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from ..errors import ArgumentError, UnsupportedError
from ..frameworks import calls
from .graphs import Roles, compile_graph

if TYPE_CHECKING:
    from ..module import Module
    from ..options import Options

_STATE = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


class _ExportedModule(calls.AdaptedModule):
    """`main` takes and gives what the program's own module does, and shares its state."""

    def __init__(self, program: Any, options: Options) -> None:
        self._program, self._options = program, options
        self._functional = program.run_decompositions({})
        signature = self._functional.graph_signature
        for spec in signature.input_specs:
            if spec.kind not in (*_STATE, InputKind.USER_INPUT):
                raise UnsupportedError(f"the input {spec.arg.name} is a {spec.kind.name.lower()}")
        self._state = [spec.target for spec in signature.input_specs if spec.kind in _STATE]
        holders = program.state_dict, program.constants, self._functional.constants
        self._holders = [next(each for each in holders if name in each) for name in self._state]
        names = [spec.target or spec.arg.name for spec in signature.input_specs]
        self._updated = [
            names.index(spec.target)
            for spec in signature.output_specs
            if spec.kind.name.endswith("MUTATION")
        ]
        self._returned = [
            spec.kind in (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)
            for spec in signature.output_specs
        ]
        weights = {i: name for i, name in enumerate(self._state) if i not in self._updated}
        roles = Roles(weights, self._updated)
        self._function = compile_graph(self._functional.graph_module, roles, options)
        self._takes, self._gives = self._functional.call_spec  # which makes a class each time
        self._accepted: set[tuple[Any, ...]] = set()

    def _leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """The user's inputs, checked against the types and sizes that were exported."""
        wanted = self._takes
        try:
            leaves, tree = pytree.tree_flatten((args, reorder_kwargs(kwargs, wanted)))
        except ValueError as error:
            raise ArgumentError(str(error)) from None
        if tree != wanted:
            raise ArgumentError(f"the program takes {wanted}, not {tree}")
        leaves = [torch.from_dlpack(x) if isinstance(x, np.ndarray) else x for x in leaves]
        key = tuple((x.shape, x.dtype) if isinstance(x, torch.Tensor) else x for x in leaves)
        if key not in self._accepted:
            nodes = self._functional.graph.find_nodes(op="placeholder")[len(self._state) :]
            found = pytree.tree_flatten_with_path(tree.unflatten(leaves))[0]
            try:
                _check_input_constraints_for_graph(nodes, found, self._functional.range_constraints)
            except RuntimeError as error:
                raise ArgumentError(str(error)) from None
            for node, leaf in zip(nodes, leaves, strict=True):
                if isinstance(leaf, torch.Tensor) and leaf.dtype != (
                    dtype := node.meta["val"].dtype
                ):
                    raise ArgumentError(f"{node.name} was exported as {dtype}, not {leaf.dtype}")
            self._accepted.add(key)
        return leaves

    def main(self, /, *args: Any, **kwargs: Any) -> Any:
        state = map(operator.getitem, self._holders, self._state)
        inputs = [*state, *self._leaves(args, kwargs)]
        with torch.no_grad():
            outputs = self._function(inputs)
            for position, value in zip(self._updated, outputs, strict=False):
                inputs[position].copy_(value)
        returned = [value for value, is_own in zip(outputs, self._returned, strict=True) if is_own]
        return self._gives.unflatten(returned)

    def __reduce__(self) -> tuple[Any, ...]:
        file = io.BytesIO()
        torch.export.save(self._program, file)
        return _restore, (file.getvalue(), self._options)


def _restore(saved: bytes, options: Options) -> Module:
    return compile(torch.export.load(io.BytesIO(saved)), **options)


def compile(program: Any, **options: Unpack[Options]) -> Module:
    """Compiles an `ExportedProgram`, or the file of one, with the options of `kernwright.compile`.

    The module's `main` takes and gives tensors, and records no gradients.
    """
    if isinstance(program, str | os.PathLike):
        program = torch.export.load(program)
    if not isinstance(program, torch.export.ExportedProgram):
        raise ArgumentError(
            f"this takes what torch.export.export gives, not a {type(program).__name__}; "
            'for a module or a function, use torch.compile(..., backend="kernwright")'
        )
    return _ExportedModule(program, options)
