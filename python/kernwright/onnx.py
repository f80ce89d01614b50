"""Converts an ONNX model to MLIR, with its weights in a safetensors file beside it.

IREE's importer does the lowering. It needs `pip install onnx iree-base-compiler`.
"""

import argparse
import math
import os
import sys
from pathlib import Path
from typing import Any

from .errors import UsageError
from .frameworks.mlir import make_weights
from .frameworks.saving import write_safetensors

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


def _flatten_rows(graph: Any) -> None:
    """Writes a reshape to [-1, N] as a Flatten. Of two dynamic sizes that such a reshape joins, the
    importer takes the second to be 1, as in GPT-2's batch and length."""
    from onnx import helper, numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    sizes = {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]  # 0 if dynamic
        for value in (*graph.input, *graph.value_info)
    }
    for node in graph.node:
        if node.op_type != "Reshape" or node.input[-1] not in constants:
            continue
        wanted = numpy_helper.to_array(constants[node.input[-1]]).tolist()
        shape = sizes.get(node.input[0], [])
        axes = [i for i in range(len(shape)) if wanted == [-1, math.prod(shape[i:])] != [-1, 0]]
        if axes and shape.count(0) > 1:
            flatten = helper.make_node("Flatten", node.input[:1], node.output, axis=axes[0])
            node.CopyFrom(flatten)


def convert(model: str | os.PathLike[str], output: str | os.PathLike[str]) -> Path:
    """Writes the MLIR to `output`. Returns the path of the weights, which differs in its suffix."""
    import onnx
    from iree.compiler import ir, passmanager
    from iree.compiler.extras import onnx_importer

    beside = Path(output).with_suffix(".safetensors")
    if Path(output).resolve() in (beside.resolve(), Path(model).resolve()):
        raise UsageError(f"{output} is the model, or where its weights go; name a .mlir file")
    proto = onnx.load(os.fspath(model))
    weights = _take_weights(proto.graph)
    positions = dict(enumerate(weights, len(proto.graph.input) - len(weights)))
    proto.graph.name = proto.graph.name or "main"
    proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    _flatten_rows(proto.graph)
    info = onnx_importer.ModelInfo(proto)
    with ir.Context() as context, ir.Location.unknown():
        module = info.create_module(context=context).operation
        onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
        passmanager.PassManager.parse(_PIPELINE).run(module)
        make_weights(ir, module, positions, proto.graph.name)
        text = module.get_asm()
        if "tm_tensor." in text:  # which only the generic form can bring to another MLIR
            text = module.get_asm(print_generic_op_form=True)
    Path(output).write_text(text)
    write_safetensors(beside, weights)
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
        sys.exit(f"error: {error}; run `pip install onnx iree-base-compiler`")
    except Exception as error:  # ONNX's, protobuf's and MLIR's errors have no other base
        sys.exit(f"{options.model}: error: {error}")
    print(f"kernwright run {output} --weights {weights}")


if __name__ == "__main__":
    main()
