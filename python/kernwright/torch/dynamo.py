"""The backend of `torch.compile`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext

from .graphs import compile_graph

if TYPE_CHECKING:
    from ..options import Options


def _name_of(placeholder: Any) -> str:
    """As in a `state_dict`. Dynamo has "L['self']._modules['fc']._parameters['weight']"."""
    source = getattr(placeholder, "_dynamo_source", None)
    keys = re.findall(
        r"\._(?:modules|parameters|buffers)\['([^']+)'\]", source.name if source else ""
    )
    return ".".join(keys) or str(placeholder.name)


def _weights_of(captured: Any, module: Any) -> dict[int, str]:
    """The inputs that are parameters or buffers, and that the graph leaves as they are."""
    facts, placeholders = (
        TracingContext.get().fw_metadata,
        captured.graph.find_nodes(op="placeholder"),
    )
    seldom_changing = {*facts.static_input_indices} - {*facts.mutated_inp_runtime_indices}
    names: dict[int, str] = {}
    for position, node in enumerate(module.graph.find_nodes(op="placeholder")):
        index = getattr(node.meta.get("desc"), "idx", None)
        if position in seldom_changing and index is not None:
            name = _name_of(placeholders[index])
            names[position] = f"{name}.{position}" if name in names.values() else name
    return names


def _compile(module: Any, _: Sequence[Any], options: Options, captured: Any = None) -> Any:
    function = compile_graph(module, _weights_of(captured, module) if captured else {}, options)

    def run(inputs: list[Any]) -> list[Any]:
        results = function(inputs)
        inputs.clear()  # which frees what was saved for a backward pass
        return results

    vars(run)["_boxed_call"] = True
    return run


def backend(
    captured: Any, inputs: Sequence[Any], *, options: Options | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """Compiles a graph from Dynamo. `options` are those of `kernwright.compile`.

    PyTorch's `mode` chooses among Inductor's settings, and so changes nothing here.
    """
    compiler = functools.partial(_compile, options=options or {})
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compiler,  # training changes the parameters at each step, so they are arguments
        bw_compiler=compiler,
        inference_compiler=functools.partial(compiler, captured=captured),
        partition_fn=min_cut_rematerialization_partition,
    )(captured, inputs)
    return compiled
