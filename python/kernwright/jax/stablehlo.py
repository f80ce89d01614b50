"""From StableHLO to what the compiler reads, through jaxlib's own passes."""

import os
from typing import Any

from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

from ..errors import InputError
from ..frameworks import mlir

stablehlo.register_stablehlo_passes()

BYTECODE = b"ML\xefR"

# JAX's own functions, such as `where`, have no lines until they are inlined at the user's.
_PASSES = [
    "inline{default-pipeline=}",
    "symbol-dce",
    "func.func(chlo-legalize-to-stablehlo)",
    "stablehlo-legalize-to-linalg",
]


def parse(content: bytes, name: bytes) -> Any:
    """Text or bytecode, StableHLO's portable form included, as a module operation."""
    with make_ir_context() as context:
        try:
            if content.startswith(BYTECODE):
                return stablehlo.deserialize_portable_artifact(context, content).operation
            text = content.decode(errors="replace")
            module = ir.Operation.parse(text, source_name=os.fsdecode(name)).operation
            if module.name == "builtin.module":
                return module
            return ir.Operation.parse(
                f"module {{{text}\n}}", source_name=os.fsdecode(name)
            ).operation
        except ir.MLIRError as error:
            raise mlir.refusal(*mlir.first_diagnostic(error), InputError) from None
        except ValueError:
            message = f"{os.fsdecode(name)} is damaged, or is bytecode from a newer jaxlib"
            raise InputError(message) from None


def lower(module: Any) -> None:
    pipeline = f"builtin.module({','.join(_PASSES)})"
    try:
        passmanager.PassManager.parse(pipeline, module.context).run(module)
    except ir.MLIRError as error:
        message, place = mlir.first_diagnostic(error)
        raise mlir.refusal(f"jaxlib cannot convert this: {message}", place) from None
