"""The faults of jaxlib's lowering to linalg, and what is done to a module to avoid each."""

import math
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ..frameworks import mlir

_SHARDING = ["sdy.sharding_constraint", "sdy.reshard", "sdy.mesh"]
_LANES = 16


def _build(name: str, type_: Any, *operands: Any, **attributes: Any) -> Any:
    return ir.Operation.create(name, [type_], list(operands), attributes).result


def _sized(type_: Any, shape: list[int]) -> Any:
    return ir.RankedTensorType.get(shape, type_.element_type)


def _pass_on(operation: Any) -> None:
    """Sharding means nothing on one device."""
    mlir.replace(operation, operation.operands)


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


def _dot_general(operation: Any) -> None:
    """A product's vectors run along its result's last axis. Where that is as short as an image's
    colors, the right factor's free axes become one, with a copy if they do not lie together."""
    _product(operation)
    (left, right), result = operation.operands, operation.result.type
    old = stablehlo.DotDimensionNumbers(operation.attributes["dot_dimension_numbers"])
    batch, summed = old.rhs_batching_dimensions, old.rhs_contracting_dimensions
    free = [axis for axis in range(right.type.rank) if axis not in (*batch, *summed)]
    if len(free) < 2 or not result.has_static_shape or not 1 < result.shape[-1] < _LANES:
        return
    turned, kept = stablehlo.transpose(right, [*batch, *summed, *free]), len(batch) + len(summed)
    columns = math.prod(turned.type.shape[kept:])
    matrix = stablehlo.reshape(_sized(turned.type, [*turned.type.shape[:kept], columns]), turned)
    new = {key: operation.attributes[key] for key in operation.attributes}
    new["dot_dimension_numbers"] = stablehlo.DotDimensionNumbers.get(
        old.lhs_batching_dimensions,
        list(range(len(batch))),
        old.lhs_contracting_dimensions,
        list(range(len(batch), kept)),
    )
    type_ = _sized(result, [*result.shape[: -len(free)], columns])
    product = _build(operation.name, type_, left, matrix, **new)
    mlir.replace(operation, [stablehlo.reshape(result, product)])


def _convolution(operation: Any) -> None:
    """jaxlib fills a dilated kernel's holes with zeros and multiplies by them, unless the features
    come last. The gradient of a strided convolution has such a kernel."""
    _product(operation)
    attributes = operation.attributes
    groups = [attributes[f"{kind}_group_count"].value for kind in ("feature", "batch")]
    if (
        "rhs_dilation" not in attributes
        or set(attributes["rhs_dilation"]) <= {1}
        or groups != [1, 1]
    ):
        return
    old = stablehlo.ConvDimensionNumbers(attributes["dimension_numbers"])
    orders = [
        [old.input_batch_dimension, *old.input_spatial_dimensions, old.input_feature_dimension],
        [
            *old.kernel_spatial_dimensions,
            old.kernel_input_feature_dimension,
            old.kernel_output_feature_dimension,
        ],
        [old.output_batch_dimension, *old.output_spatial_dimensions, old.output_feature_dimension],
    ]
    last = len(orders[0]) - 1
    inner = list(range(1, last))
    new = {key: attributes[key] for key in attributes}
    new["dimension_numbers"] = stablehlo.ConvDimensionNumbers.get(
        0, last, inner, last - 1, last, list(range(last - 1)), 0, last, inner
    )
    factors = map(stablehlo.transpose, operation.operands, orders)
    type_ = operation.result.type
    turned = _sized(type_, [type_.shape[axis] for axis in orders[2]])
    result = _build(operation.name, turned, *factors, **new)
    mlir.replace(
        operation, [stablehlo.transpose(result, [orders[2].index(i) for i in range(last + 1)])]
    )


def _reduce(operation: Any) -> None:
    """jaxlib leaves one over no dimensions, or of no elements."""
    operands, types = list(operation.operands), [result.type for result in operation.results]
    if not len(operation.attributes["dimensions"]):
        mlir.replace(operation, list(map(stablehlo.convert, types, operands)))
    elif 0 in operands[0].type.shape and types[0].has_static_shape:
        starts = zip(types, operands[len(types) :], strict=True)
        mlir.replace(operation, [stablehlo.broadcast_in_dim(type_, x, []) for type_, x in starts])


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
    mlir.replace(operation, [result])


BEFORE = dict.fromkeys(_SHARDING, _pass_on) | {
    "stablehlo.custom_call": _custom_call,
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.dot": _product,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.convolution": _convolution,
    "stablehlo.reduce": _reduce,
}
AFTER = {"arith.fptosi": _saturate, "arith.fptoui": _saturate}


def apply(rules: dict[str, Any], module: Any) -> None:
    """A rule builds before its operation, and with its line."""
    for operation in [op for op in mlir.operations(module) if op.name in rules]:
        with module.context, operation.location, ir.InsertionPoint(operation):
            rules[operation.name](operation)
