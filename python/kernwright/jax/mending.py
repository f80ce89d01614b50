"""The faults of jaxlib's lowering to linalg, and what is done to a module to avoid each."""

from typing import Any

from jaxlib.mlir import ir

from ..frameworks import mlir

_SHARDING = ["sdy.sharding_constraint", "sdy.reshard", "sdy.mesh"]


def replace(operation: Any, values: Any) -> None:
    for result, value in zip(operation.results, values, strict=False):
        result.replace_all_uses_with(value)
    operation.erase()


def rename(operation: Any, name: str) -> Any:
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
    replace(operation, renamed.results)
    return renamed.operation


def _build(name: str, type_: Any, *operands: Any, **attributes: Any) -> Any:
    return ir.Operation.create(name, [type_], list(operands), attributes).result


def _pass_on(operation: Any) -> None:
    """Sharding means nothing on one device."""
    replace(operation, operation.operands)


def _custom_call(operation: Any) -> None:
    if operation.attributes["call_target_name"].value == "Sharding":
        _pass_on(operation)


def _bitcast(operation: Any) -> None:
    """jaxlib crashes on one of complex numbers."""
    if operation.result.type == operation.operands[0].type:
        _pass_on(operation)
    elif isinstance(operation.result.type.element_type, ir.ComplexType):
        message = "stablehlo.bitcast_convert between complex types is not supported"
        raise mlir.refusal(message, mlir.place_of(operation.location))


def _product(operation: Any) -> None:
    """jaxlib widens the factors of a product as signed, whatever they are."""
    element = operation.result.type.element_type
    for i, factor in enumerate(operation.operands[:2]):
        own = factor.type.element_type
        if (
            own != element
            and isinstance(own, ir.IntegerType)
            and (own.is_unsigned or own.width == 1)
        ):
            wide = ir.RankedTensorType.get(factor.type.shape, element)
            operation.operands[i] = _build("stablehlo.convert", wide, factor)


def _reduce(operation: Any) -> None:
    """jaxlib leaves one over no dimensions, which is one over windows of one element."""
    if not len(operation.attributes["dimensions"]):
        operation.attributes["window_dimensions"] = ir.DenseI64ArrayAttr.get(
            [1] * operation.results[0].type.rank
        )
        rename(operation, "stablehlo.reduce_window")


def _saturate(operation: Any) -> None:
    """XLA gives the nearest integer for a float that is out of range, and 0 for NaN. In `arith`
    those give poison."""
    ordered_from, ordered_to, unordered = 3, 5, 14  # the predicates oge, ole and uno
    (x,), whole = operation.operands, operation.result.type
    is_signed = operation.name == "arith.fptosi"
    end = 1 << whole.width - is_signed
    least, most = (-end, end - 1) if is_signed else (0, -1)
    result = _build(operation.name, whole, x)
    for predicate, bound, outcome in [
        (ordered_from, end, most),
        (ordered_to, least, least),
        (unordered, 0, 0),
    ]:
        limit = _build("arith.constant", x.type, value=ir.FloatAttr.get(x.type, float(bound)))
        code = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), predicate)
        applies = _build("arith.cmpf", ir.IntegerType.get_signless(1), x, limit, predicate=code)
        number = _build("arith.constant", whole, value=ir.Attribute.parse(f"{outcome} : {whole}"))
        result = _build("arith.select", whole, applies, number, result)
    replace(operation, [result])


BEFORE = dict.fromkeys(_SHARDING, _pass_on) | {
    "stablehlo.custom_call": _custom_call,
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.dot": _product,
    "stablehlo.dot_general": _product,
    "stablehlo.convolution": _product,
    "stablehlo.reduce": _reduce,
}
AFTER = {"arith.fptosi": _saturate, "arith.fptoui": _saturate}


def apply(rules: dict[str, Any], module: Any) -> None:
    """A rule builds before its operation, and with its line."""
    for operation in [op for op in mlir.operations(module) if op.name in rules]:
        with module.context, operation.location, ir.InsertionPoint(operation):
            rules[operation.name](operation)
