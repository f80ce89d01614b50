"""Work on a converter's module.

jaxlib and torch-mlir each bring their own copy of MLIR's Python bindings, with one interface. So
these functions take that copy's `ir` module.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from .. import errors
from .._core import printable

Place = tuple[str | None, int, int]
NOWHERE: Place = (None, 0, 0)


def refusal(message: str, place: Place, kind: type[errors.Error] = errors.UnsupportedError) -> Any:
    """An error in the form of the compiler's own."""
    file, line, column = place
    prefix = f"{file}:{line}:{f'{column}:' if column else ''} error: " if file else ""
    error = kind(printable(prefix + message))
    error.message, error.file, error.line, error.column = message, file, line, column
    return error


def place_of(location: Any) -> Place:
    """The innermost line that a location names."""
    if hasattr(location, "filename"):
        return location.filename, location.start_line, location.start_col
    if hasattr(location, "callee"):
        parts = [location.callee, location.caller]
    elif hasattr(location, "child_loc"):
        parts = [location.child_loc]
    else:
        parts = getattr(location, "locations", [])
    return next((place for place in map(place_of, parts) if place[0]), NOWHERE)


def first_diagnostic(error: Any) -> tuple[str, Place]:
    """What an `ir.MLIRError` has to say, and where."""
    for diagnostic in error.error_diagnostics:
        # Only a location that is made from its attribute has the class of its kind.
        location = diagnostic.location
        return diagnostic.message, place_of(location.from_attr(location.attr, location.context))
    return error.message, NOWHERE


def operations(parent: Any) -> Iterator[Any]:
    """All that are nested in an operation."""
    for region in parent.regions:
        for block in region:
            for child in list(block):
                yield child.operation
                yield from operations(child.operation)


def replace(operation: Any, values: Any) -> None:
    for result, value in zip(operation.results, values, strict=False):
        result.replace_all_uses_with(value)
    operation.erase()


def make_weights(ir: Any, module: Any, names: Mapping[int, str], function: str = "main") -> None:
    """Turns the function's arguments at those positions into external globals of those names."""
    main = ir.SymbolTable(module)[function].operation
    entry = main.regions[0].blocks[0]
    with module.context, main.location:
        module.context.allow_unregistered_dialects = True
        for position, name in sorted(names.items(), reverse=True):
            argument = entry.arguments[position]
            attributes = {
                "sym_name": ir.StringAttr.get(name),
                "sym_visibility": ir.StringAttr.get("private"),
                "type": ir.TypeAttr.get(argument.type),
                "value": ir.Attribute.parse(f"#ml_program.extern<{argument.type}>"),
            }
            start = ir.InsertionPoint.at_block_begin(module.regions[0].blocks[0])
            ir.Operation.create("ml_program.global", attributes=attributes, ip=start)
            load = ir.Operation.create(
                "ml_program.global_load_const",
                results=[argument.type],
                attributes={"global": ir.FlatSymbolRefAttr.get(name)},
                ip=ir.InsertionPoint.at_block_begin(entry),
            )
            argument.replace_all_uses_with(load.result)
            entry.erase_argument(position)
        results = main.attributes["function_type"].value.results
        signature = ir.FunctionType.get([argument.type for argument in entry.arguments], results)
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        if "arg_attrs" in main.attributes:
            del main.attributes["arg_attrs"]


def text_of(module: Any) -> str:
    """The generic form, which changes least between versions of MLIR."""
    return str(module.get_asm(print_generic_op_form=True, enable_debug_info=True))
