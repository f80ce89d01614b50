"""The backend of `torch.compile`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.descriptors import PlainAOTInput, PlainAOTOutput
from torch._functorch._aot_autograd.schemas import OutputType
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext

from .graphs import Roles, compile_graph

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


def _updated_inputs() -> list[int]:
    """The inputs whose new values are the first outputs, if only their elements change."""
    facts = TracingContext.get().fw_metadata
    updated = list(facts.mutated_inp_runtime_indices)
    is_plain = not facts.tokens and not any(facts.input_info[i].mutates_metadata for i in updated)
    return updated if is_plain else []


def _needs_no_wrapper(module: Any, count: int) -> bool:
    """Whether the graph has just Dynamo's `count` inputs and its outputs, and changes nothing."""
    facts, graph = TracingContext.get().fw_metadata, module.graph
    inputs = [node.meta.get("desc") for node in graph.find_nodes(op="placeholder")]
    outputs = list(graph.output_node().meta.get("desc", ()))
    plain = OutputType.non_alias, OutputType.unsafe_view_alias
    return (
        inputs == [*map(PlainAOTInput, range(count))]
        and outputs == [*map(PlainAOTOutput, range(len(facts.output_info)))]
        and all(info.output_type in plain and not info.dynamic_dims for info in facts.output_info)
        and not facts.mutated_inp_runtime_indices
        and facts.grad_enabled_mutation is None
    )


def _boxed(function: Callable[[list[Any]], list[Any]]) -> Any:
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
    direct: list[Callable[..., Any]] = []

    def for_training(module: Any, _: Any) -> Any:
        """Each step changes the parameters, so they are arguments."""
        return _boxed(compile_graph(module, Roles(), options or {}))

    def for_inference(module: Any, _: Any) -> Any:
        roles = Roles(_weights_of(captured, module), _updated_inputs())
        function = compile_graph(module, roles, options or {})
        if _needs_no_wrapper(module, len(inputs)):  # which would cost more than a small kernel
            direct.append(lambda *values: function(values))
        return _boxed(function)

    wrapped: Callable[..., Any] = aot_autograd(
        fw_compiler=for_training,
        bw_compiler=for_training,
        inference_compiler=for_inference,
        partition_fn=min_cut_rematerialization_partition,
    )(captured, inputs)
    return direct[0] if direct else wrapped
