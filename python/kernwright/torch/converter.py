"""From the tracer's graph to linalg, through torch-mlir."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch_mlir import ir, passmanager
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_importer import FxImporter, GraphNodeImporter

from ..frameworks import mlir
from .tracer import Foreign, Tensor

_PASSES = (
    "builtin.module(torchdynamo-export-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


@functools.cache
def _pipeline() -> str:
    """Without the last check, which would refuse the calls that stand for foreign operations."""
    spelled_out = str(passmanager.PassManager.parse(_PASSES))
    return spelled_out.replace(",torch-verify-linalg-on-tensors-backend-contract", "")


class _Importer(GraphNodeImporter):  # type: ignore[misc]
    """A foreign operation goes through torch-mlir's passes as a call to a declared function."""

    def import_nodes(self, nodes: Any, **settings: Any) -> None:
        for node in nodes:
            if isinstance(node.target, Foreign):
                self._import_call(node)
            elif node.op == "placeholder":
                self.bind_node_value(node, self._b.arguments[len(self._v)])
            else:
                super().import_nodes([node], **settings)

    def _import_call(self, node: Any) -> None:
        operands = [self.resolve_node_value(operand) for operand in node.args]
        results = [self._cc.value_info_to_type(value) for value in node.meta["val"]]
        with self._cc.get_node_location(node) or ir.Location.unknown(self._c):
            attributes = {
                key: ir.StringAttr.get(text) if key == "region" else ir.Attribute.parse(text)
                for key, text in node.target.attributes.items()
            }
            declaration = {
                "sym_name": ir.StringAttr.get(node.name),
                "sym_visibility": ir.StringAttr.get("private"),
                "function_type": ir.TypeAttr.get(
                    ir.FunctionType.get([operand.type for operand in operands], results)
                ),
                "kernwright.name": ir.StringAttr.get(node.target.name),
                "kernwright.attributes": ir.DictAttr.get(attributes),
            }
            end = ir.InsertionPoint(self.fx_importer.module.body)
            ir.Operation.create("func.func", attributes=declaration, regions=1, ip=end)
            callee = {"callee": ir.FlatSymbolRefAttr.get(node.name)}
            call = ir.Operation.create(
                "func.call", results, operands, callee, ip=ir.InsertionPoint(self._b)
            )
        self._multi_result_nodes.add(node)
        for i, result in enumerate(call.results):
            self.bind_node_value(node, result, i)


def _as_operand(value: Any) -> Any:
    """A number is a size."""
    if str(value.type) != "i64":
        return value
    return ir.Operation.create("arith.index_cast", [ir.IndexType.get()], [value]).result


def _restore_foreign(module: Any) -> None:
    symbols = ir.SymbolTable(module)
    for call in [op for op in mlir.operations(module) if op.name == "func.call"]:
        declaration = symbols[call.attributes["callee"].value]
        name = declaration.attributes["kernwright.name"].value
        attributes = {a.name: a.attr for a in declaration.attributes["kernwright.attributes"]}
        region = attributes.pop("region", None)
        with call.location, ir.InsertionPoint(call):
            operands = list(map(_as_operand, call.operands))
            real = ir.Operation.create(
                name,
                [result.type for result in call.results],
                operands,
                attributes,
                regions=int(region is not None),
            )
        if region is not None:
            holder = ir.Operation.parse(f'"kernwright.region"() ({{{region.value}}}) : () -> ()')
            holder.regions[0].blocks[0].append_to(real.regions[0])
            for inner in mlir.operations(real):
                inner.location = call.location
        mlir.replace(call, real.results)
        symbols.erase(declaration)


def lower(graph: Any, constants: Mapping[str, Tensor], place: mlir.Place) -> Any:
    """Gives a module operation, whose @main is at `place`."""
    root = torch.nn.Module()
    vars(root).update(constants)
    graph.owning_module = root
    with ir.Context() as context:
        context.allow_unregistered_dialects = True
        context.enable_multithreading(False)
        torch_dialect.register_dialect(context)
        importer = FxImporter(context=context, graph_node_importer_cls=_Importer)
        main = importer.import_stateless_graph(graph).operation
        main.location = ir.Location.file(place[0] or "<torch>", place[1] or 1, 0)
        # The tracer has made sure that an axis which broadcasts has the static size 1.
        main.attributes["torch.assume_strict_symbolic_shapes"] = ir.UnitAttr.get()
        module = importer.module.operation
        try:
            passmanager.PassManager.parse(_pipeline()).run(module)
        except ir.MLIRError as error:
            message, place = mlir.first_diagnostic(error)
            named = re.search(r"'torch\.([\w.]+)'", message)
            what = f"{named[1]} as it is used here" if named else f"this: {message}"
            raise mlir.refusal(f"torch-mlir cannot convert {what}", place) from error
        _restore_foreign(module)
    return module


def update_in_place(module: Any, positions: Sequence[int]) -> None:
    """The last results are new values of the arguments at those positions, which become memrefs."""
    main = ir.SymbolTable(module)["main"].operation
    entry = main.regions[0].blocks[0]
    end = entry.operations[len(entry.operations) - 1]
    kept = len(end.operands) - len(positions)
    with module.context, main.location:
        yes = ir.UnitAttr.get()
        for i, position in enumerate(positions, kept):
            argument, type_ = entry.arguments[position], entry.arguments[position].type
            with ir.InsertionPoint.at_block_begin(entry):
                flags = {"restrict": yes, "writable": yes}
                old = ir.Operation.create("bufferization.to_tensor", [type_], [argument], flags)
            argument.replace_all_uses_except(old.result, old)
            argument.set_type(ir.MemRefType.get(type_.shape, type_.element_type))
            with ir.InsertionPoint(end):
                name, operands = (
                    "bufferization.materialize_in_destination",
                    [end.operands[i], argument],
                )
                ir.Operation.create(name, [], operands, {"writable": yes})
        results = list(end.operands)[:kept]
        ir.Operation.create("func.return", [], results, loc=end.location, ip=ir.InsertionPoint(end))
        end.erase()
        types = ([value.type for value in values] for values in (entry.arguments, results))
        main.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))


def text_with_weights(module: Any, names: Mapping[int, str]) -> str:
    """The module, in which the arguments at those positions have become weights."""
    copy = module.clone(ip=False).operation
    mlir.make_weights(ir, copy, names)
    return mlir.text_of(copy)
