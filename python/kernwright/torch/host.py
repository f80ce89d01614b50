"""What stays in Python around a kernel: sizes, views, random numbers, and lending memory."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._sympy.printers import PythonPrinter
from torch.utils.dlpack import to_dlpack

from .tracer import SYMBOLIC, Refused, Tensor


def memory_order(tensor: Tensor) -> list[int] | None:
    """A fake tensor's axes, from the outermost in memory; None if that is their own order."""
    sizes, strides = (
        [x.node.hint or 0 if isinstance(x, torch.SymInt) else x for x in numbers]
        for numbers in (tensor.shape, tensor.stride())
    )
    moving = [axis for axis in range(tensor.ndim) if sizes[axis] != 1 and strides[axis] != 0]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    order = [next(ordered) if axis in moving else axis for axis in range(tensor.ndim)]
    return None if order == sorted(order) else order


def inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _from_bfloat16(array: Any) -> Tensor:
    return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)


def _from_bytes(array: Any) -> Tensor:
    """MLIR's i8 has no sign."""
    return torch.from_numpy(array.view(np.uint8))


def _check(holds: Any, message: str) -> None:
    if not holds:
        raise RuntimeError(message)


class Host:
    """An FX graph under construction, whose function takes the list of a call's inputs."""

    def __init__(self) -> None:
        self.graph = torch.fx.Graph()
        self._inputs = self.graph.placeholder("inputs")
        self._numbers: dict[Any, Any] = {}  # nodes by expression

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        args, kwargs = torch.fx.node.map_aggregate((args, kwargs), self.value)
        return self.graph.call_function(function, args, kwargs)

    def method(self, name: str, *args: Any) -> Any:
        return self.graph.call_method(name, args)

    def input(self, position: int, like: Any) -> Any:
        node = self.call(operator.getitem, self._inputs, position)
        self.learn(like, node)
        return node

    def learn(self, like: Any, node: Any) -> None:
        """Notes the symbols whose values `node` tells."""
        if isinstance(like, SYMBOLIC):
            self._numbers.setdefault(like.node.expr, node)
        for axis, size in enumerate(like.shape if isinstance(like, torch.Tensor) else ()):
            if isinstance(size, torch.SymInt) and size.node.expr not in self._numbers:
                self._learn_size(size.node.expr, self.method("size", node, axis))

    def _learn_size(self, expression: Any, node: Any) -> None:
        self._numbers[expression] = node
        offset, rest = expression.as_coeff_Add()
        factor, symbol = rest.as_coeff_Mul()
        if symbol.is_Symbol and symbol not in self._numbers:  # as in an export's 2 * Dim + 1
            shifted = self.call(operator.sub, node, int(offset))
            self._numbers[symbol] = self.call(operator.floordiv, shifted, int(factor))

    def knows(self, expression: Any) -> bool:
        return bool(expression.free_symbols <= self._numbers.keys())

    def number(self, expression: Any) -> Any:
        if expression not in self._numbers:
            if not self.knows(expression):
                raise Refused("a size or a number depends on the values in a tensor")
            symbols = sorted(expression.free_symbols, key=str)
            text = f"lambda {', '.join(map(str, symbols))}: {PythonPrinter().doprint(expression)}"
            formula = eval(text, {"math": math, "torch": torch, "__name__": __name__})
            formula.__name__ = "formula"
            self._numbers[expression] = self.call(formula, *map(self._numbers.get, symbols))
        return self._numbers[expression]

    def value(self, value: Any) -> Any:
        return self.number(value.node.expr) if isinstance(value, SYMBOLIC) else value

    def lend(self, node: Any, like: Any) -> Any:
        """As a kernel's argument. PyTorch may only have noted that it is negated or conjugated."""
        if not isinstance(like, torch.Tensor):
            return node
        if like.is_complex():
            node = self.method("resolve_conj", node)
        return self.call(to_dlpack, self.method("resolve_neg", node))

    def adopt(self, node: Any, like: Tensor) -> Any:
        """A kernel's result as a tensor, with no copy."""
        readers = {torch.bfloat16: _from_bfloat16, torch.uint8: _from_bytes}
        return self.call(readers.get(like.dtype, torch.from_numpy), node)

    def check(self, holds: Any, message: str) -> None:
        self.call(_check, holds, message)

    def finish(self, outputs: Sequence[Any]) -> Callable[[Sequence[Any]], list[Any]]:
        self.graph.output(list(outputs))
        for node in reversed(self.graph.nodes):
            is_plain = node.op == "call_method" or node.target is operator.getitem
            if is_plain and not node.users:
                self.graph.erase_node(node)
        function: Callable[[Sequence[Any]], list[Any]]
        function = torch.fx.GraphModule(torch.nn.Module(), self.graph).forward
        return function
