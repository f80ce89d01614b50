"""From StableHLO to what the compiler reads, through jaxlib's own passes."""

import os
from typing import Any

from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

from ..errors import InputError
from ..frameworks import mlir
from . import mending

stablehlo.register_stablehlo_passes()

BYTECODE = b"ML\xefR"

# The compiler lowers these itself. While jaxlib's pass runs they go by a name that it passes over,
# and that MLIR knows, since the pass crashes inside an operation that MLIR does not.
_KEPT = {"stablehlo.concatenate", "stablehlo.reduce_window", "stablehlo.select_and_scatter"}
_PASSED_OVER = "stablehlo.case"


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


def _inline(call: Any, callee: Any) -> None:
    copy = callee.clone(ip=False).operation
    block = copy.regions[0].blocks[0]
    for argument, operand in zip(block.arguments, call.operands, strict=True):
        argument.replace_all_uses_with(operand)
    # JAX's own functions, such as `where`, have no lines but those of their callers.
    for operation in mlir.operations(copy):
        if not mlir.place_of(operation.location)[0]:
            operation.location = call.location
    *body, end = block
    for operation in body:
        operation.move_before(call)
    mlir.replace(call, end.operands)
    copy.erase()


def _inline_calls(function: Any, symbols: Any, states: dict[str, bool]) -> bool:
    """Calls stop fusion, and jaxlib's inliner cannot inline any. Tells whether the function can now
    be inlined itself, which one that is still being worked on cannot."""
    name = function.attributes["sym_name"].value
    if name not in states:
        states[name] = False
        for call in [op for op in mlir.operations(function) if op.name == "func.call"]:
            callee = symbols[call.attributes["callee"].value].operation
            if _inline_calls(callee, symbols, states):
                _inline(call, callee)
        states[name] = len(function.regions[0].blocks) == 1
    return states[name]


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
    mlir.replace(operation, renamed.results)
    return renamed.operation


def lower(module: Any) -> None:
    _run(["func.func(stablehlo-legalize-composite-to-call)"], module)
    symbols, states = ir.SymbolTable(module), dict[str, bool]()
    for function in [op.operation for op in module.regions[0].blocks[0]]:
        if function.name == "func.func":
            _inline_calls(function, symbols, states)
    _run(["symbol-dce", "func.func(chlo-legalize-to-stablehlo)", "cse"], module)
    mending.apply(mending.BEFORE, module)
    kept = [(op.name, op) for op in mlir.operations(module) if op.name in _KEPT]
    disguised = [(name, _rename(operation, _PASSED_OVER)) for name, operation in kept]
    _run(["stablehlo-legalize-to-linalg"], module, verifies=False)
    for name, operation in disguised:
        _rename(operation, name)
    mending.apply(mending.AFTER, module)
