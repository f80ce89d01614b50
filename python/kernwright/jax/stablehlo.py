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
_PREPARATION = [
    "func.func(stablehlo-legalize-composite-to-call)",
    "inline{default-pipeline=}",
    "symbol-dce",
    "func.func(chlo-legalize-to-stablehlo)",
    "cse",
]

# The compiler lowers these itself. While jaxlib's pass runs they go by a name that it passes over,
# and that MLIR knows, since the pass crashes inside an operation that MLIR does not.
_KEPT = {"stablehlo.reduce_window", "stablehlo.select_and_scatter"}
_PASSED_OVER = "stablehlo.case"

_SHARDING = {"sdy.sharding_constraint", "sdy.reshard", "sdy.mesh", "Sharding"}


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


def _run(passes: list[str], module: Any, verifies: bool = True) -> None:
    manager = passmanager.PassManager.parse(f"builtin.module({','.join(passes)})", module.context)
    manager.enable_verifier(verifies)
    try:
        manager.run(module)
    except ir.MLIRError as error:
        message, place = mlir.first_diagnostic(error)
        raise mlir.refusal(f"jaxlib cannot convert this: {message}", place) from None


def _replace(operation: Any, values: Any) -> None:
    for result, value in zip(operation.results, values, strict=False):
        result.replace_all_uses_with(value)
    operation.erase()


def _drop_sharding(module: Any) -> None:
    for operation in list(mlir.operations(module)):
        is_call = operation.name == "stablehlo.custom_call"
        name = operation.attributes["call_target_name"].value if is_call else operation.name
        if name in _SHARDING:
            _replace(operation, operation.operands)


def _rename(operation: Any, name: str) -> Any:
    renamed = ir.Operation.create(
        name,
        [result.type for result in operation.results],
        list(operation.operands),
        {key: operation.attributes[key] for key in operation.attributes},
        regions=len(operation.regions),
        loc=operation.location,
        ip=ir.InsertionPoint(operation),
    )
    for source, target in zip(operation.regions, renamed.regions, strict=True):
        source.blocks[0].append_to(target)
    _replace(operation, renamed.results)
    return renamed.operation


def lower(module: Any) -> None:
    _drop_sharding(module)
    _run(_PREPARATION, module)
    kept = [(op.name, op) for op in mlir.operations(module) if op.name in _KEPT]
    disguised = [(name, _rename(operation, _PASSED_OVER)) for name, operation in kept]
    _run(["stablehlo-legalize-to-linalg"], module, verifies=False)
    for name, operation in disguised:
        _rename(operation, name)
