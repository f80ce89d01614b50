"""Rewrites ATen's operations into the few that torch-mlir converts rightly.

A tracer runs them on fake tensors. An operation goes to its rule, in rules/, or else to PyTorch's
own decomposition, and so on until a rule calls `emit`. What has neither is refused, so torch-mlir
sees no operation that nobody has checked.

Each tensor that the tracer hands out is a value: contiguous, and sharing memory with no other.
"""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import sympy
import torch
from torch._decomp import core_aten_decompositions, decomposition_table
from torch._subclasses import FakeTensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._sympy.functions import FloorDiv

Tensor = Any  # PyTorch is absent where the types are checked
Rule = TypeVar("Rule", bound=Callable[..., Any])

aten, prims = torch.ops.aten, torch.ops.prims
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
DTYPES = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
}

_rules: dict[Any, Callable[..., Any]] = {}
_current: ContextVar[Tracer] = ContextVar("tracer")
_ARITHMETIC = {sympy.Add: operator.add, sympy.Mul: operator.mul, FloorDiv: operator.floordiv}


class Refused(Exception):
    """An operation cannot be converted. The text, if any, says why."""


def rule(*operations: Any) -> Callable[[Rule], Rule]:
    """Registers a function for those overloads, or for all of an operation's."""

    def register(function: Rule) -> Rule:
        _rules.update(dict.fromkeys(operations, function))
        return function

    return register


def settled(shape: Any) -> list[Any]:
    """With plain numbers for the sizes that a guard has fixed."""
    return [int(n) if isinstance(n, torch.SymInt) and n.node.expr.is_Integer else n for n in shape]


def current() -> Tracer:
    return _current.get()


def is_unused(operation: Any, result: int) -> bool:
    """Whether PyTorch's graph ignores that result of the operation, so a rule need not trace it."""
    step = current().step
    return step.target is operation and not any(
        user.users and user.args[1:] == (result,) if user.target is operator.getitem else True
        for user in step.users
    )


def emit(operation: Any, *args: Any, **kwargs: Any) -> Any:
    """Leaves the operation to torch-mlir."""
    tracer = current()
    return tracer.record(operation, args, kwargs, tracer.predict(operation, *args, **kwargs))


def foreign(name: str, operands: list[Tensor], shape: Any, dtype: Any, **attributes: str) -> Tensor:
    """An operation of MLIR's that the compiler has and torch-mlir never writes.

    The attributes are MLIR's text, and so is its `region`, if it has one.
    """
    return foreign_results(name, operands, [(shape, dtype)], **attributes)[0]


def foreign_results(
    name: str, operands: list[Tensor], types: list[tuple[Any, Any]], **attributes: str
) -> Any:
    """The same, with a result for each shape and type."""
    tracer = current()
    results = tuple(tracer.predict(torch.empty, shape, dtype=dtype) for shape, dtype in types)
    return tracer.record(Foreign(name, attributes), tuple(operands), {}, results)


class Foreign:
    """The target of a node from `foreign`."""

    def __init__(self, name: str, attributes: dict[str, str]) -> None:
        self.name, self.attributes, self.__name__ = name, attributes, "foreign"

    def __call__(self) -> None:
        """FX takes only a callable for a target."""


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    return {**decomposition_table, **core_aten_decompositions()}


def decompose(operation: Any, *args: Any, **kwargs: Any) -> Any:
    """By PyTorch's own definition of it in other operations."""
    if operation.namespace == "prims":
        return operation.impl_aten(*args, **kwargs)
    if operation in _decompositions():
        result = _decompositions()[operation](*args, **kwargs)
        if result is not NotImplemented:
            return result
    result = operation.decompose(*args, **kwargs)
    if result is NotImplemented:
        raise Refused(f"nothing converts {operation}")
    return result


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    """Builds the graph for torch-mlir. `host` supplies the kernel's further arguments."""

    def __init__(self, host: Any) -> None:
        super().__init__()
        self.host, self.graph = host, torch.fx.Graph()
        self.constants: dict[str, Tensor] = {}
        self.inputs: dict[Any, Any] = {}  # for each placeholder, the host's node
        self.checks: list[tuple[Tensor, str]] = []  # conditions that must hold, with their errors
        self.stack_trace: str | None = None
        self.step: Any = None  # the node of PyTorch's graph that is being traced
        self._nodes: dict[int, tuple[Tensor, Any]] = {}  # by id, which the tensor keeps unique
        self._sizes: dict[Any, Any] = {}  # nodes by expression
        self._axes: dict[Any, tuple[Any, int]] = {}  # by expression, an input's axis of that size
        self._types: dict[tuple[str, Any], Tensor] = {}
        self._viewed: set[int] = set()
        self._active: Counter[Any] = Counter()
        self._predicting = False

    def run(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        token = _current.set(self)
        try:
            with self:
                return function(*args, **kwargs)
        finally:
            _current.reset(token)

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self._predicting or operation.namespace == "prim":
            return operation(*args, **kwargs)
        if operation is aten.to.dtype and args[1:] == (args[0].dtype,) and not kwargs:
            return args[0]  # as in eager mode; rules ask for it all the time
        # A primitive's definition may be the operation that decomposed to it.
        if self._active[operation] > 4:
            raise Refused(f"nothing converts {operation}")
        self._active[operation] += 1
        try:
            with self:
                return self._rewrite(operation, args, kwargs)
        finally:
            self._active[operation] -= 1

    def _rewrite(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if operation.overloadpacket.__name__.endswith("_") and operation._schema.is_mutable:
            return self._update(operation, args, kwargs)
        found = _rules.get(operation) or _rules.get(operation.overloadpacket)
        result = found(operation, *args, **kwargs) if found else NotImplemented
        if result is NotImplemented:
            result = decompose(operation, *args, **kwargs)
        given = {id(leaf) for leaf in pytree.tree_leaves((args, kwargs))}
        # An update in place of the result must not reach the operand.
        result = pytree.tree_map_only(
            torch.Tensor, lambda x: self._bind(x, self.node(x)) if id(x) in given else x, result
        )
        if operation.is_view:
            self._viewed.update(map(id, pytree.tree_leaves((args[0], result))))
        return result

    def _update(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Tensor:
        """Decompositions update their own temporaries in place, which gives those a new node."""
        name = operation.overloadpacket.__name__
        if id(args[0]) in self._viewed or not hasattr(aten, name[:-1]):
            raise Refused(f"nothing converts {operation}")
        result = getattr(aten, name[:-1])(*args, **kwargs).to(args[0].dtype)
        if result.shape != args[0].shape:
            raise Refused(f"nothing converts {operation}")
        self._nodes[id(args[0])] = args[0], self.node(result)
        return args[0]

    def predict(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Calls it for the shape and type of its result, and records nothing."""
        before, self._predicting = self._predicting, True
        try:
            return function(*args, **kwargs)
        finally:
            self._predicting = before

    def record(self, target: Any, args: Any, kwargs: dict[str, Any], result: Any) -> Any:
        lists = tuple(list(x) if isinstance(x, tuple) else x for x in args)  # as the importer wants
        args, kwargs = torch.fx.node.map_aggregate((lists, kwargs), self.node)
        node = self._add("call_function", target, args, kwargs, result)
        if isinstance(result, torch.Tensor):
            return self._bind(result, node)
        return tuple(
            self._bind(part, self._add("call_function", operator.getitem, (node, i), {}, part))
            for i, part in enumerate(result)
        )

    def _add(self, kind: str, target: Any, args: Any, kwargs: Any, value: Any) -> Any:
        node = self.graph.create_node(kind, target, args, kwargs, name="value")
        node.meta.update(val=self._as_converted(value), stack_trace=self.stack_trace)
        return node

    def _as_converted(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._as_converted, value))
        if not isinstance(value, torch.Tensor):
            return value
        dtype = torch.int8 if value.dtype == torch.uint8 else value.dtype  # see rules/types.py
        shape = settled(value.shape)
        if (key := (str(shape), dtype)) not in self._types:  # a fake tensor is slow to make
            self._types[key] = self.predict(torch.empty, shape, dtype=dtype)
        return self._types[key]

    def _bind(self, like: Tensor, node: Any) -> Tensor:
        if like.dtype not in DTYPES:
            raise Refused(f"no kernel has the type {like.dtype}")
        if like.device.type != "cpu" or like.layout != torch.strided:
            raise Refused(
                f"only dense tensors on the CPU can be, not {like.layout} on {like.device}"
            )
        value = self.predict(torch.empty, settled(like.shape), dtype=like.dtype, device="cpu")
        self._nodes[id(value)] = value, node
        return value

    def add_input(self, like: Any, source: Any) -> Any:
        """A new argument of the kernel, whose value the host's node `source` has."""
        first = next((node for node in self.graph.nodes if node.op != "placeholder"), None)
        with self.graph.inserting_before(first or self.graph._root):
            node = self._add("placeholder", f"input{len(self.inputs)}", (), {}, like)
        self.inputs[node] = source
        if not isinstance(like, torch.Tensor):
            return node
        for axis, size in enumerate(like.shape):
            if isinstance(size, torch.SymInt):
                self._axes.setdefault(size.node.expr, (node, axis))
        return self._bind(like, node)

    def node(self, value: Any) -> Any:
        """The node for a tensor or a symbolic number. Anything else stands for itself."""
        if isinstance(value, SYMBOLIC):
            if not value.node.expr.free_symbols:
                return value.node.pytype(value.node.expr)
            return self._size(value.node.expr, value)
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in self._nodes:
            real = value.constant if isinstance(value, FakeTensor) else value
            if real is None:
                raise Refused("it reads a tensor that is not in the graph")
            self._nodes[id(value)] = value, self.node(self._literal(real))
        return self._nodes[id(value)][1]

    def _literal(self, real: Tensor) -> Tensor:
        """The importer takes no bytes, no empty tensor, and only one use of each."""
        if real.numel() == 0:
            return torch.zeros(real.shape, dtype=real.dtype)
        name = f"constant{len(self.constants)}"
        with _disable_current_modes():
            wide = real.to(torch.int16) if real.dtype in (torch.bool, torch.uint8) else real
        self.constants[name] = wide
        like = self.predict(torch.empty, wide.shape, dtype=wide.dtype)
        node = self._add("get_attr", name, (), {}, like)
        return self.record(aten.clone.default, (node,), {}, like).to(real.dtype)

    def _size(self, expression: Any, like: Any) -> Any:
        """The kernel works out sizes from its inputs' axes, so that it can see which are equal.

        torch-mlir gets other arithmetic on them wrong, so that is the host's.
        """
        if expression.is_Integer:
            return int(expression)
        if expression not in self._sizes:
            if expression in self._axes:
                node = self._add(
                    "call_function", aten.sym_size.int, self._axes[expression], {}, like
                )
            elif steps := isinstance(like, torch.SymInt) and _steps_of(expression):
                combine, (node, *others) = steps[0], [self._size(term, like) for term in steps[1]]
                for other in others:
                    node = self._add("call_function", combine, (node, other), {}, like)
            else:
                node = self.add_input(like, self.host.number(expression))
            self._sizes[expression] = node
        return self._sizes[expression]


def _steps_of(expression: Any) -> tuple[Any, list[Any]] | None:
    """An operator, and the integers that it combines into the expression."""
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 1:
        return operator.mul, [expression.base] * int(expression.exp)
    if not all(term.is_integer for term in expression.args):
        return None
    found = (combine for kind, combine in _ARITHMETIC.items() if isinstance(expression, kind))
    return next(((combine, list(expression.args)) for combine in found), None)
