"""Divides one of PyTorch's functional graphs between a kernel and the host."""

from __future__ import annotations

import functools
import inspect
import operator
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils import _pytree as pytree

from ..frameworks import calls, mlir
from . import converter, rules  # noqa: F401  (the rules register themselves)
from .host import Host, inverse, memory_order
from .tracer import SYMBOLIC, Refused, Tensor, Tracer, aten
from .weights import Kernel

if TYPE_CHECKING:
    from ..options import Options

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_TORCH = os.path.dirname(torch.__file__) + os.sep
_WITH_EFFECTS = torch.ops.higher_order.with_effects
_ADDRESSING = (aten.as_strided.default, aten.as_strided_copy.default)

_SCATTERS = {
    *(aten.index_put, aten.index_copy, aten.index_add, aten.index_fill, aten.index_reduce),
    *(aten.scatter, aten.scatter_add, aten.scatter_reduce, aten.slice_scatter, aten.select_scatter),
}


class Roles(NamedTuple):
    """Of a graph's inputs, by their positions."""

    weights: Mapping[int, str] = {}  # the names of those that seldom change
    updated: Sequence[int] = ()  # those that the caller copies the first outputs into


def place_of(node: Any) -> mlir.Place:
    """The innermost line that is not PyTorch's own, if there is one."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in frames if not frame[0].startswith(_TORCH)] or frames
    return (frames[-1][0], int(frames[-1][1]), 0) if frames else mlir.NOWHERE


def _name_of(target: Any) -> str:
    return str(target.__name__ if inspect.isroutine(target) else target)


def _is_view(node: Any) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.args[0])
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def _base_of(node: Any) -> Any:
    while _is_view(node):
        node = node.args[0]
    return node


def _is_tensor(node: Any) -> bool:
    return isinstance(node, torch.fx.Node) and isinstance(node.meta.get("val"), torch.Tensor)


def _changes_a_part(node: Any, old: Any) -> bool:
    """Whether its value is that of the dense input `old`, but for some elements."""
    like, first = old.meta["val"], node
    while node is not old and (
        getattr(node.target, "overloadpacket", None) in _SCATTERS or _is_view(node)
    ):
        node = node.args[0]
    return node is old is not _base_of(first) and is_non_overlapping_and_dense_or_false(like)


class _Division:
    """A kernel gives values, and eager PyTorch gives memory, with strides and aliases.

    So the kernel takes and gives each tensor with its axes in the order that they have in memory,
    and the host makes every output that is a view. A `standalone` kernel has no host to do that.
    Where only a part of an input changes, as of a cache of keys, the kernel writes it in place.
    """

    def __init__(self, module: Any, roles: Roles, standalone: bool) -> None:
        self.module, self.standalone, weights = module, standalone, roles.weights
        self.host = Host()
        self.tracer = Tracer(self.host)
        self.outputs = pytree.tree_leaves(module.graph.output_node().args)
        self.values: dict[Any, Any] = {}  # the tracer's, for the graph's nodes
        self.on_host: dict[Any, Any] = {}
        self.weights: dict[Any, str] = {}  # by the kernel's placeholder
        self.arguments: dict[Any, Any] = {}  # the kernel's placeholders, for the graph's
        self.place = next((p for p in map(place_of, module.graph.nodes) if p[0]), mlir.NOWHERE)

        placeholders = module.graph.find_nodes(op="placeholder")
        mode = detect_fake_mode([node.meta.get("val") for node in module.graph.nodes])
        with mode or FakeTensorMode(), enable_python_dispatcher(), torch.no_grad():
            for position, node in enumerate(placeholders):
                self.on_host[node] = self.host.input(position, node.meta.get("val"))
            self.tokens = self._pass_tokens()
            for position, node in enumerate(placeholders):
                self._attempt(node, functools.partial(self._take, name=weights.get(position)))
            updates = ((placeholders[i], self.outputs[j]) for j, i in enumerate(roles.updated))
            self.in_place = {  # the new value of each such input
                old: new for old, new in updates if not standalone and _changes_a_part(new, old)
            }
            for i, position in enumerate(roles.updated):
                if placeholders[position] in self.in_place:
                    self.outputs[i] = placeholders[position]
            self.results = self._results()
            for node in self._needed():
                self._attempt(node, self._trace)
            self.tracer.run(self._give)

    def _pass_tokens(self) -> set[Any]:
        """A token keeps operations with effects in order, and has no value when the graph runs."""
        tokens = set()
        for node in self.module.graph.find_nodes(op="call_function", target=_WITH_EFFECTS):
            after = [user for user in node.users if user.args[1] == 0]
            self.on_host.update(dict.fromkeys(after, self.on_host[node.args[0]]))
            tokens.update([node.args[0], *after])
        return tokens

    def _attempt(self, node: Any, step: Callable[[Any], Any]) -> None:
        place = place_of(node) if place_of(node)[0] else self.place
        self.tracer.stack_trace = f'File "{place[0]}", line {place[1]},' if place[0] else None
        self.tracer.step = node
        try:
            self.values[node] = self.tracer.run(step, node)
        except (Refused, GuardOnDataDependentSymNode, NotImplementedError) as error:
            what = "an input" if node.op == "placeholder" else _name_of(node.target)
            reason = str(error).partition("\n")[0]
            ending = "" if reason == f"nothing converts {what}" else f": {reason}"
            raise mlir.refusal(f"{what} cannot be converted{ending}", place) from None

    def _take(self, node: Any, name: str | None = None) -> Any:
        like, source = node.meta.get("val"), self.on_host[node]
        if not isinstance(like, torch.Tensor) or node in self.tokens:
            return like
        is_plain = name or self.standalone or like.layout != torch.strided
        if not is_plain and (order := memory_order(like)):
            dense = self.tracer.predict(like.permute, order)
            value = self.tracer.add_input(dense, self.host.method("permute", source, order))
            self.arguments[node] = self.tracer.node(value)
            return value.permute(inverse(order))
        value = self.tracer.add_input(like, source)
        self.arguments[node] = self.tracer.node(value)
        if name:
            self.weights[self.arguments[node]] = name
        return value

    def _results(self) -> list[Any]:
        """The nodes whose values the kernel returns."""
        tensors = [
            output for output in self.outputs if _is_tensor(output) and output not in self.tokens
        ]
        if self.standalone:
            return tensors
        for node in tensors:
            while _is_view(node):
                if node.target in _ADDRESSING:
                    self._attempt(node, self._check_dense)
                node = node.args[0]
        return [base for base in dict.fromkeys(map(_base_of, tensors)) if base not in self.on_host]

    def _check_dense(self, node: Any) -> None:
        base = _base_of(node.args[0])
        like = base.meta["val"]
        is_dense = is_non_overlapping_and_dense_or_false(like) and like.storage_offset() == 0
        if not is_dense and (self.standalone or base.op != "placeholder"):
            raise Refused("it addresses memory that has gaps")

    def _needed(self) -> list[Any]:
        needed = {*self.results, *self.in_place.values()}
        always = aten._local_scalar_dense.default, _WITH_EFFECTS
        for node in reversed(self.module.graph.nodes):
            returns_nothing = node.op == "call_function" and node.meta.get("val") is None
            if node in needed or returns_nothing or node.target in always:
                needed.add(node)
                needed.update(node.all_input_nodes)
        return [n for n in self.module.graph.nodes if n in needed and n.op != "placeholder"]

    def _operands(self, node: Any) -> Any:
        return torch.fx.map_arg((node.args, node.kwargs), self.values.__getitem__)

    def _trace(self, node: Any) -> Any:
        like = node.meta.get("val")
        if node in self.tokens:
            return like
        if node.op == "get_attr":
            return operator.attrgetter(node.target)(self.module)
        if isinstance(like, (*SYMBOLIC, int, float)):
            return self._number(node, like)
        if node.target is _WITH_EFFECTS:
            (token, operation, *args), kwargs = self._operands(node)
            return token, operation(*args, **kwargs)
        if node.target in _ADDRESSING:
            return self._address(node)
        if node.target is aten.as_strided_scatter.default:
            return self._scatter_by_address(node)
        if (
            not isinstance(node.target, torch._ops.OpOverload)
            and node.target is not operator.getitem
        ):
            raise Refused(f"nothing converts {node.target}")
        args, kwargs = self._operands(node)
        value = node.target(*args, **kwargs)
        if isinstance(like, torch.Tensor) and isinstance(value, torch.Tensor):
            # Decompositions differ from the CPU's kernels in some types, and in empty results.
            if value.shape != like.shape:
                if like.numel() != 0:
                    raise Refused(f"PyTorch's decomposition gives the wrong shape, {value.shape}")
                return torch.zeros(like.shape, dtype=like.dtype)
            return value.to(like.dtype)
        return value

    def _number(self, node: Any, like: Any) -> Any:
        if isinstance(like, SYMBOLIC) and not self.host.knows(like.node.expr):
            if not all(_base_of(x).op == "placeholder" for x in node.all_input_nodes):
                raise Refused("Python would need a number that the kernel computes")
            self.host.learn(like, self._replay(node))
        return like

    def _in_memory(self, node: Any) -> tuple[Tensor, list[int]]:
        """All the memory of the first operand, and the order of its base's axes there."""
        self._check_dense(node)
        base = _base_of(node.args[0])
        order = memory_order(base.meta["val"]) or list(range(base.meta["val"].ndim))
        return self.values[base].permute(order), order

    def _address(self, node: Any) -> Tensor:
        if _base_of(node.args[0]).op == "placeholder" and not self.standalone:
            view = self._replay(node, aten.as_strided.default)
            return self.tracer.add_input(node.meta["val"], view)
        args = self._operands(node)[0]
        offset = node.args[0].meta["val"].storage_offset() if args[3:] in ((), (None,)) else args[3]
        return self._in_memory(node)[0].as_strided(args[1], args[2], offset)

    def _scatter_by_address(self, node: Any) -> Tensor:
        like = node.args[0].meta["val"]
        if not is_non_overlapping_and_dense_or_false(like) or like.storage_offset() != 0:
            raise Refused("it addresses memory that has gaps")
        target, *others = self._operands(node)[0]
        order = memory_order(like) or list(range(like.ndim))
        return node.target(target.permute(order), *others).permute(inverse(order))

    def _give(self) -> None:
        def laid_out(node: Any, like: Any) -> Tensor:
            order = not self.standalone and memory_order(like.meta["val"])
            return self.values[node].permute(order) if order else self.values[node]

        values = [laid_out(node, node) for node in self.results]
        values += [holds for holds, _ in self.tracer.checks if not self.standalone]
        values += [laid_out(new, old) for old, new in self.in_place.items()]
        graph, written = self.tracer.graph, self._written()
        graph.output([self.tracer.node(value) for value in values])
        for node in reversed(graph.nodes):
            stays = node.op == "placeholder" and self.standalone and node not in self.weights
            if not node.users and node.op != "output" and not stays and node not in written:
                graph.erase_node(node)

    def _written(self) -> list[Any]:
        return [self.arguments[old] for old in self.in_place]

    def _replay(self, node: Any, target: Any = None) -> Any:
        """On the host: a view of what it has already, or a number."""
        if node not in self.on_host:
            like = node.meta.get("val")
            if isinstance(like, SYMBOLIC) and self.host.knows(like.node.expr):
                return self.host.value(like)
            if isinstance(like, int | float):
                return like
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self._replay)
            self.on_host[node] = self.host.call(target or node.target, *args, **kwargs)
        return self.on_host[node]

    def lower(self) -> tuple[Callable[[Mapping[int, str]], str], list[Any]]:
        """What gives the kernel's text for a choice of weights, and its placeholders."""
        with unset_fake_temporarily():
            module = converter.lower(self.tracer.graph, self.tracer.constants, self.place)
        inputs = self.tracer.graph.find_nodes(op="placeholder", sort=True)
        if self.in_place:
            converter.update_in_place(module, list(map(inputs.index, self._written())))
        return functools.partial(converter.text_with_weights, module), inputs

    def call(self, kernel: Kernel, inputs: Sequence[Any]) -> None:
        """Has the host call the kernel, and take its results."""
        host, sources = self.host, self.tracer.inputs
        weights = [sources[node] for node in inputs if node in self.weights]
        written = self._written()  # a bare capsule is read only
        lent = [
            host.method("detach", sources[n])
            if n in written
            else host.lend(sources[n], n.meta["val"])
            for n in inputs
            if n not in self.weights
        ]
        returned = host.call(kernel.call, weights, *lent)
        count = len(self.results) + len(self.tracer.checks)
        arrays = [
            returned if count == 1 else host.call(operator.getitem, returned, i)
            for i in range(count)
        ]
        for holds, (_, message) in zip(
            arrays[len(self.results) :], self.tracer.checks, strict=True
        ):
            host.check(holds, message)
        for node, array in zip(self.results, arrays, strict=False):
            tensor, order = host.adopt(array, node.meta["val"]), memory_order(node.meta["val"])
            self.on_host[node] = host.method("permute", tensor, inverse(order)) if order else tensor

    def finish(self) -> Callable[[Sequence[Any]], list[Any]]:
        return self.host.finish(torch.fx.map_arg(self.outputs, self._replay))


def _divide(module: Any, roles: Roles, standalone: bool) -> _Division:
    """A rule that asks about a dynamic size makes a guard, which the kernel then relies on."""
    mode = detect_fake_mode([node.meta.get("val") for node in module.graph.nodes])
    guards = mode.shape_env.guards if mode and mode.shape_env else []
    known = len(guards)
    division = _Division(module, roles, standalone)
    if len(guards) > known:
        # Once more, since a size that is now fixed must be so in every type.
        division = _Division(module, roles, standalone)
        # Dynamo checks no guard that comes after its own, and an export has no Dynamo.
        for condition in (guard.expr for guard in guards[known:]):
            if division.host.knows(condition):
                message = f"the kernel was compiled for sizes with {condition}"
                division.host.check(division.host.number(condition), message)
    return division


def _standalone(module: Any, roles: Roles, arrays: Mapping[str, Any]) -> calls.Program:
    division = _divide(module, roles, standalone=True)
    text, inputs = division.lower()
    names = {i: division.weights[node] for i, node in enumerate(inputs) if node in division.weights}
    return calls.Program(text(names), {name: arrays[name] for name in names.values()})


def compile_graph(
    module: Any, roles: Roles, options: Options
) -> Callable[[Sequence[Any]], list[Any]]:
    """A function from a list to a list."""
    division = _divide(module, roles, standalone=False)
    if division.results or division.in_place or division.tracer.checks:
        text, inputs = division.lower()
        names = {i: division.weights[n] for i, n in enumerate(inputs) if n in division.weights}
        if "KERNWRIGHT_THREADS" not in os.environ:
            options = {"threads": torch.get_num_threads(), **options}
        standalone = functools.partial(_standalone, module, roles)
        division.call(Kernel(text, names, options, standalone), inputs)
    return division.finish()
