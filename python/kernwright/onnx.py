"""Converts an ONNX model to MLIR, with its weights in a safetensors file beside it.

IREE's importer does the lowering. It needs `pip install onnx iree-base-compiler safetensors`.
"""

import argparse
import math
import os
import sys
from pathlib import Path
from typing import Any

_PIPELINE = (
    "builtin.module(torch-onnx-to-torch-backend-pipeline,"
    "torch-backend-to-linalg-on-tensors-backend-pipeline)"
)


def _take_weights(graph: Any) -> dict[str, Any]:
    """Turns the weights into the graph's last inputs, so that no pass reads or folds them.

    Scalars, shapes, axes and the like stay, since the lowering must see their values."""
    from onnx import helper, numpy_helper

    settings = {
        name
        for node in graph.node
        if node.op_type in ("Resize", "Upsample", "OneHot")
        for name in node.input[1:]
    }
    weights, kept = {}, []
    for tensor in graph.initializer:
        kind = helper.tensor_dtype_to_np_dtype(tensor.data_type).name
        fewest = 2 if "float" in kind else math.inf if kind == "bool" else 64
        if math.prod(tensor.dims) >= fewest and tensor.name not in settings:
            weights[tensor.name] = tensor
        else:
            kept.append(tensor)
    # Older files list their initializers among the inputs too.
    initialized = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in initialized]
    inputs += [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in weights.values()]
    arrays = {name: numpy_helper.to_array(tensor) for name, tensor in weights.items()}
    del graph.input[:], graph.initializer[:]
    graph.input.extend(inputs)
    graph.initializer.extend(kept)
    return arrays


def _declare_weights(module: Any, names: list[str]) -> None:
    """Replaces the last arguments of the module's function by globals of these names."""
    from iree.compiler import ir

    function = next(op for op in module.regions[0].blocks[0] if op.operation.name == "func.func")
    body = function.regions[0].blocks[0]
    first = len(body.arguments) - len(names)
    for name, argument in zip(names, list(body.arguments)[first:], strict=True):
        attributes = {
            "sym_name": ir.StringAttr.get(name),
            "sym_visibility": ir.StringAttr.get("private"),
            "type": ir.TypeAttr.get(argument.type),
            "value": ir.Attribute.parse(f"#ml_program.extern : {argument.type}"),
        }
        with ir.InsertionPoint(function):
            ir.Operation.create("ml_program.global", attributes=attributes)
        with ir.InsertionPoint.at_block_begin(body):
            symbol = {"global": ir.FlatSymbolRefAttr.get(name)}
            load = ir.Operation.create("ml_program.global_load_const", [argument.type], [], symbol)
        argument.replace_all_uses_with(load.result)
    for _ in names:
        body.erase_argument(first)
    signature = ir.FunctionType.get([value.type for value in body.arguments], function.type.results)
    function.attributes["function_type"] = ir.TypeAttr.get(signature)


def convert(model: str | os.PathLike[str], output: str | os.PathLike[str]) -> Path:
    """Writes the MLIR to `output`. Returns the path of the weights, which differs in its suffix."""
    import onnx
    from iree.compiler import ir, passmanager
    from iree.compiler.extras import onnx_importer
    from safetensors.numpy import save_file

    proto = onnx.load(os.fspath(model))
    weights = _take_weights(proto.graph)
    info = onnx_importer.ModelInfo(onnx.shape_inference.infer_shapes(proto, data_prop=True))
    with ir.Context() as context, ir.Location.unknown():
        module = info.create_module(context=context).operation
        onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
        passmanager.PassManager.parse(_PIPELINE).run(module)
        _declare_weights(module, list(weights))
        text = module.get_asm()
        if "tm_tensor." in text:  # which only the generic form can bring to another MLIR
            text = module.get_asm(print_generic_op_form=True)
    Path(output).write_text(text)
    beside = Path(output).with_suffix(".safetensors")
    save_file(weights, beside)
    return beside


def main() -> None:
    parser = argparse.ArgumentParser("python -m kernwright.onnx", description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.mlir", help="or MODEL.mlir")
    options = parser.parse_args()
    output = options.output or options.model.with_suffix(".mlir")
    try:
        weights = convert(options.model, output)
    except ImportError as error:
        sys.exit(f"error: {error}; run `pip install onnx iree-base-compiler safetensors`")
    except Exception as error:  # ONNX's, protobuf's and MLIR's errors have no other base
        sys.exit(f"{options.model}: error: {error}")
    print(f"kernwright run {output} --weights {weights}")


if __name__ == "__main__":
    main()
