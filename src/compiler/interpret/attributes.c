/* Reads types and attributes into forms that cost nothing to ask, once for each. */
#include "compiler/interpret/program.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/IntegerSet.h>

static void load_shaped(kwi_run *run, MlirType mlir, kwi_type *type) {
    type->kind = mlirTypeIsAVector(mlir) ? KWI_VECTOR
                 : kw_is_memref(mlir)    ? KWI_MEMREF
                                         : KWI_TENSOR;
    type->element = kwi_load_type(run, mlirShapedTypeGetElementType(mlir));
    type->format = type->element->format;
    type->is_known = type->element->is_known;
    type->rank = mlirShapedTypeHasRank(mlir) ? (int)mlirShapedTypeGetRank(mlir) : KW_UNRANKED;
    type->shape = KWI_NEW(run, type->rank + 1, int64_t);
    for (int i = 0; i < type->rank; i++) {
        type->shape[i] = mlirShapedTypeGetDimSize(mlir, i);
        if (type->kind == KWI_VECTOR)
            type->parts *= type->shape[i];
    }
}

const kwi_type *kwi_load_type(kwi_run *run, MlirType mlir) {
    kwi_type *type = kw_map_get(&run->types, mlir.ptr);
    if (type)
        return type;
    type = KWI_NEW(run, 1, kwi_type);
    *type = (kwi_type){mlir, .parts = 1};
    if (mlirTypeIsAShaped(mlir)) {
        load_shaped(run, mlir, type);
    } else if (mlirTypeIsAComplex(mlir)) {
        type->parts = 2;
        type->is_known = kwi_format_of(mlirComplexTypeGetElementType(mlir), &type->format);
    } else {
        type->is_known =
            kwi_format_of(mlir, &type->format) || mlirTypeIsAFunction(mlir) || kw_is_future(mlir);
    }
    kw_map_put(&run->types, mlir.ptr, type);
    return type;
}

static const kwi_expr *load_expr(kwi_run *run, MlirAffineExpr mlir, int64_t dimensions) {
    kwi_expr *expr = KWI_NEW(run, 1, kwi_expr);
    if (mlirAffineExprIsAConstant(mlir))
        *expr = (kwi_expr){KWI_CONSTANT, mlirAffineConstantExprGetValue(mlir)};
    else if (mlirAffineExprIsADim(mlir))
        *expr = (kwi_expr){KWI_INPUT, mlirAffineDimExprGetPosition(mlir)};
    else if (mlirAffineExprIsASymbol(mlir))
        *expr = (kwi_expr){KWI_INPUT, dimensions + mlirAffineSymbolExprGetPosition(mlir)};
    else
        *expr = (kwi_expr){mlirAffineExprIsAAdd(mlir)        ? KWI_ADD
                           : mlirAffineExprIsAMul(mlir)      ? KWI_MUL
                           : mlirAffineExprIsAMod(mlir)      ? KWI_MOD
                           : mlirAffineExprIsAFloorDiv(mlir) ? KWI_FLOORDIV
                                                             : KWI_CEILDIV,
                           .lhs = load_expr(run, mlirAffineBinaryOpExprGetLHS(mlir), dimensions),
                           .rhs = load_expr(run, mlirAffineBinaryOpExprGetRHS(mlir), dimensions)};
    return expr;
}

static void load_map(kwi_run *run, MlirAffineMap map, kwi_attribute *out) {
    out->count = mlirAffineMapGetNumResults(map);
    out->inputs = mlirAffineMapGetNumInputs(map);
    out->results = KWI_NEW(run, out->count, const kwi_expr *);
    for (size_t i = 0; i < out->count; i++)
        out->results[i] =
            load_expr(run, mlirAffineMapGetResult(map, i), mlirAffineMapGetNumDims(map));
}

/* Its items tell which constraints are equalities. */
static void load_set(kwi_run *run, MlirIntegerSet set, kwi_attribute *out) {
    out->count = mlirIntegerSetGetNumConstraints(set);
    out->inputs = mlirIntegerSetGetNumInputs(set);
    out->results = KWI_NEW(run, out->count, const kwi_expr *);
    out->items = KWI_NEW(run, out->count, int64_t);
    for (size_t i = 0; i < out->count; i++) {
        out->results[i] =
            load_expr(run, mlirIntegerSetGetConstraint(set, i), mlirIntegerSetGetNumDims(set));
        out->items[i] = mlirIntegerSetIsConstraintEq(set, i);
    }
}

static void load_array(kwi_run *run, MlirAttribute array, kwi_attribute *out) {
    out->count = mlirArrayAttrGetNumElements(array);
    out->children = KWI_NEW(run, out->count, const kwi_attribute *);
    out->items = KWI_NEW(run, out->count, int64_t);
    for (size_t i = 0; i < out->count; i++) {
        const kwi_attribute *child = kwi_load_attribute(run, mlirArrayAttrGetElement(array, i));
        out->children[i] = child;
        out->items[i] = child->items && child->count ? child->items[0] : 0;
    }
}

static int64_t dense_integer(MlirAttribute list, intptr_t i) {
    if (mlirAttributeIsADenseI64Array(list))
        return mlirDenseI64ArrayGetElement(list, i);
    if (mlirAttributeIsADenseI32Array(list))
        return mlirDenseI32ArrayGetElement(list, i);
    kwi_format format;
    kwi_format_of(kw_element_of(mlirAttributeGetType(list)), &format);
    size_t size = (format.bits + 7) / 8;
    const char *bytes = mlirDenseElementsAttrGetRawData(list);
    bytes += mlirDenseElementsAttrIsSplat(list) ? 0 : i * size;
    return (int64_t)kwi_signed(&format, kwi_decode_bytes(&format, bytes, size).integer);
}

static void load_integers(kwi_run *run, MlirAttribute list, size_t count, kwi_attribute *out) {
    out->count = count;
    out->items = KWI_NEW(run, count, int64_t);
    for (size_t i = 0; i < count; i++)
        out->items[i] = mlirAttributeIsABool(list)      ? mlirBoolAttrGetValue(list)
                        : mlirAttributeIsAInteger(list) ? mlirIntegerAttrGetValueInt(list)
                                                        : dense_integer(list, i);
}

static const char *text_of(kwi_run *run, MlirAttribute mlir) {
    if (mlirAttributeIsAString(mlir))
        return kw_arena_string(&run->arena, kw_span_of_ref(mlirStringAttrGetValue(mlir)));
    if (mlirAttributeIsASymbolRef(mlir))
        return kw_arena_string(&run->arena,
                               kw_span_of_ref(mlirSymbolRefAttrGetLeafReference(mlir)));
    kw_text text = {0};
    mlirAttributePrint(mlir, kw_append_ref, &text);
    return kw_text_string(&text);
}

const kwi_attribute *kwi_load_attribute(kwi_run *run, MlirAttribute mlir) {
    static const kwi_attribute absent;
    kwi_attribute *out = mlir.ptr ? kw_map_get(&run->attributes, mlir.ptr) : NULL;
    if (out || !mlir.ptr)
        return out ? out : &absent;
    out = KWI_NEW(run, 1, kwi_attribute);
    out->mlir = mlir;
    if (mlirAttributeIsAAffineMap(mlir))
        load_map(run, mlirAffineMapAttrGetValue(mlir), out);
    else if (mlirAttributeIsAIntegerSet(mlir))
        load_set(run, mlirIntegerSetAttrGetValue(mlir), out);
    else if (mlirAttributeIsAArray(mlir))
        load_array(run, mlir, out);
    else if (mlirAttributeIsAInteger(mlir))
        load_integers(run, mlir, 1, out);
    else if (mlirAttributeIsADenseI64Array(mlir) || mlirAttributeIsADenseI32Array(mlir))
        load_integers(run, mlir, mlirDenseArrayGetNumElements(mlir), out);
    else if (mlirAttributeIsADenseIntElements(mlir))
        load_integers(run, mlir, mlirElementsAttrGetNumElements(mlir), out);
    else
        out->text = text_of(run, mlir);
    kw_map_put(&run->attributes, mlir.ptr, out);
    return out;
}
