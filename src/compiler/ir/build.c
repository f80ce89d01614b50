#include "compiler/ir/build.h"

#include "bridge/enums.h"

kw_builder kw_build_at_end(MlirBlock block, MlirLocation location) {
    return (kw_builder){mlirLocationGetContext(location), block, .location = location};
}

kw_builder kw_build_at_start(MlirBlock block, MlirLocation location) {
    kw_builder b = kw_build_at_end(block, location);
    b.before = mlirBlockGetFirstOperation(block);
    return b;
}

kw_builder kw_build_before(MlirOperation op) {
    kw_builder b = kw_build_at_end(mlirOperationGetBlock(op), mlirOperationGetLocation(op));
    b.before = op;
    return b;
}

kw_builder kw_build_after(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    b.before = mlirOperationGetNextInBlock(op);
    return b;
}

void kw_build_insert(kw_builder *b, MlirOperation op) {
    mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
}

MlirOperation kw_build(kw_builder *b, const kw_op_form *form) {
    /* An operation of a dialect that is not loaded would be created as an unknown one. */
    mlirContextGetOrLoadDialect(b->context, (MlirStringRef){form->name, strcspn(form->name, ".")});

    MlirOperationState state = mlirOperationStateGet(kw_ref(form->name), b->location);
    mlirOperationStateAddOperands(&state, form->operands.count, form->operands.items);
    mlirOperationStateAddResults(&state, form->results.count, form->results.items);
    for (size_t i = 0; i < KW_COUNT(form->attributes) && form->attributes[i].name; i++) {
        MlirIdentifier name = mlirIdentifierGet(b->context, kw_ref(form->attributes[i].name));
        mlirOperationStateAddAttributes(&state, 1,
                                        &(MlirNamedAttribute){name, form->attributes[i].value});
    }
    for (size_t i = 0; i < form->regions; i++)
        mlirOperationStateAddOwnedRegions(&state, 1, (MlirRegion[]){mlirRegionCreate()});

    MlirOperation op = mlirOperationCreate(&state);
    kw_build_insert(b, op);
    return op;
}

MlirBlock kw_add_block(MlirOperation op, intptr_t region, kw_types arguments) {
    MlirBlock block = mlirBlockCreate(0, NULL, NULL);
    KW_EACH (type, &arguments)
        mlirBlockAddArgument(block, *type, mlirOperationGetLocation(op));
    mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, region), block);
    return block;
}

MlirValue kw_build_typed(kw_builder *b, const char *name, MlirType type, kw_values operands) {
    return KW_BUILD_VALUE(b, name, .operands = operands, .results = {&type, 1});
}

MlirValue kw_build_same(kw_builder *b, const char *name, kw_values operands) {
    return kw_build_typed(b, name, mlirValueGetType(operands.items[operands.count - 1]), operands);
}

static MlirValue build_constant(kw_builder *b, MlirType type, MlirAttribute element) {
    if (mlirTypeIsAShaped(type))
        element = mlirDenseElementsAttrSplatGet(type, element);
    return KW_BUILD_VALUE(b, "arith.constant", .results = {&type, 1},
                          .attributes = {{"value", element}});
}

MlirValue kw_build_int(kw_builder *b, MlirType type, int64_t value) {
    return build_constant(b, type, mlirIntegerAttrGet(kw_element_of(type), value));
}

MlirValue kw_build_float(kw_builder *b, MlirType type, double value) {
    return build_constant(b, type, mlirFloatAttrDoubleGet(b->context, kw_element_of(type), value));
}

MlirValue kw_build_index(kw_builder *b, int64_t value) {
    return kw_build_int(b, mlirIndexTypeGet(b->context), value);
}

MlirValue kw_build_dim(kw_builder *b, MlirValue shaped, intptr_t dimension) {
    MlirType type = mlirValueGetType(shaped);
    if (mlirShapedTypeHasRank(type) && mlirShapedTypeIsStaticDim(type, dimension))
        return kw_build_index(b, mlirShapedTypeGetDimSize(type, dimension));
    MlirValue index = kw_build_index(b, dimension);
    return kw_build_same(b, kw_is_memref(type) ? "memref.dim" : "tensor.dim",
                         KW_VALUES(shaped, index));
}

MlirValue kw_allocate(kw_builder *b, MlirType type, kw_values sizes) {
    return KW_BUILD_VALUE(
        b, "memref.alloc", sizes, {&type, 1},
        {KW_SEGMENTS(b, sizes.count, 0), {"alignment", kw_integer(b, 64, KW_LINE)}});
}

MlirValue kw_build_empty(kw_builder *b, MlirType type, MlirValue like) {
    kw_value_list sizes = {0};
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        if (mlirShapedTypeIsDynamicDim(type, i))
            kw_vec_push(&sizes, kw_build_dim(b, like, i));
    kw_values dynamic = {sizes.items, sizes.count};
    MlirValue empty = kw_is_memref(type) ? kw_allocate(b, type, dynamic)
                                         : kw_build_typed(b, "tensor.empty", type, dynamic);
    kw_vec_destroy(&sizes);
    return empty;
}

static const char *const predicates[2][KW_F_TRUE + 1] = {
    {[KW_EQ] = "eq",
     [KW_NE] = "ne",
     [KW_SLT] = "slt",
     [KW_SLE] = "sle",
     [KW_SGT] = "sgt",
     [KW_SGE] = "sge",
     [KW_ULT] = "ult",
     [KW_ULE] = "ule",
     [KW_UGT] = "ugt",
     [KW_UGE] = "uge"},
    {[KW_F_FALSE] = "false",
     [KW_F_OEQ] = "oeq",
     [KW_F_OGT] = "ogt",
     [KW_F_OGE] = "oge",
     [KW_F_OLT] = "olt",
     [KW_F_OLE] = "ole",
     [KW_F_ONE] = "one",
     [KW_F_ORD] = "ord",
     [KW_F_UEQ] = "ueq",
     [KW_F_UGT] = "ugt",
     [KW_F_UGE] = "uge",
     [KW_F_ULT] = "ult",
     [KW_F_ULE] = "ule",
     [KW_F_UNE] = "une",
     [KW_F_UNO] = "uno",
     [KW_F_TRUE] = "true"},
};

const char *kw_predicate_name(MlirOperation comparison) {
    return predicates[kw_op_is(comparison, "arith.cmpf")]
                     [kw_int_attribute(comparison, "predicate")];
}

MlirValue kw_build_compare(kw_builder *b, const char *predicate, MlirValue left, MlirValue right) {
    MlirType type = mlirValueGetType(left);
    bool floating = mlirTypeIsAFloat(kw_element_of(type));
    int64_t number = 0;
    while (strcmp(predicates[floating][number], predicate) != 0)
        number++;

    MlirType result = kw_type_like(type, mlirIntegerTypeGet(b->context, 1));
    MlirAttribute code = kw_integer(b, 64, number);
    return KW_BUILD_VALUE(b, floating ? "arith.cmpf" : "arith.cmpi",
                          .operands = KW_VALUES(left, right), .results = {&result, 1},
                          .attributes = {{"predicate", code}});
}

/* Declarations go first in the module, so the search for one ends early. */
static void declare(const kw_builder *b, const char *name, kw_values arguments, kw_types results) {
    MlirOperation holder = mlirBlockGetParentOperation(b->block);
    MlirBlock top = kw_body(kw_enclosing(holder, "builtin.module gpu.module"));
    KW_EACH_OP (op, top)
        if (kw_span_is(kw_string_attribute(op, "sym_name"), name))
            return;

    MlirType *inputs = kw_alloc(arguments.count, sizeof *inputs);
    for (size_t i = 0; i < arguments.count; i++)
        inputs[i] = mlirValueGetType(arguments.items[i]);
    MlirType type =
        mlirFunctionTypeGet(b->context, arguments.count, inputs, results.count, results.items);
    free(inputs);

    kw_builder front = kw_build_at_start(top, b->location);
    KW_BUILD(&front, "func.func", .regions = 1,
             .attributes = {{"sym_name", mlirStringAttrGet(b->context, kw_ref(name))},
                            {"sym_visibility", mlirStringAttrGet(b->context, kw_ref("private"))},
                            {"function_type", mlirTypeAttrGet(type)}});
}

MlirOperation kw_build_call(kw_builder *b, const char *callee, kw_values arguments,
                            kw_types results) {
    declare(b, callee, arguments, results);
    return KW_BUILD(
        b, "func.call", .operands = arguments, .results = results,
        .attributes = {{"callee", mlirFlatSymbolRefAttrGet(b->context, kw_ref(callee))}});
}

MlirType kw_type_like(MlirType like, MlirType element) {
    if (!mlirTypeIsAVector(like))
        return element;
    intptr_t rank = mlirShapedTypeGetRank(like);
    int64_t *shape = kw_alloc(rank, sizeof *shape);
    bool *scalable = kw_alloc(rank, sizeof *scalable);
    for (intptr_t i = 0; i < rank; i++) {
        shape[i] = mlirShapedTypeGetDimSize(like, i);
        scalable[i] = mlirVectorTypeIsDimScalable(like, i);
    }
    MlirType type = mlirVectorTypeGetScalable(rank, shape, scalable, element);
    free(shape);
    free(scalable);
    return type;
}

MlirAttribute kw_parse_attribute(MlirContext context, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    MlirAttribute attribute = mlirAttributeParseGet(context, kw_ref(text.data));
    kw_text_destroy(&text);
    return attribute;
}

MlirType kw_parse_type(MlirContext context, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    MlirType type = mlirTypeParseGet(context, kw_ref(text.data));
    kw_text_destroy(&text);
    return type;
}

MlirValue *kw_build_mixed(kw_builder *b, kw_arena *arena, MlirOperation view, const char *name,
                          intptr_t *next) {
    MlirAttribute constants = kw_attribute(view, name);
    intptr_t count = mlirDenseArrayGetNumElements(constants);
    MlirValue *values = kw_arena_alloc(arena, count, sizeof *values);
    for (intptr_t i = 0; i < count; i++) {
        int64_t constant = mlirDenseI64ArrayGetElement(constants, i);
        values[i] = mlirShapedTypeIsDynamicSize(constant) ? mlirOperationGetOperand(view, (*next)++)
                                                          : kw_build_index(b, constant);
    }
    return values;
}

MlirOperation kw_inline_block(kw_builder *b, MlirBlock block, kw_values arguments) {
    for (size_t i = 0; i < arguments.count; i++)
        mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(block, i), arguments.items[i]);
    MlirOperation end = mlirBlockGetTerminator(block);
    KW_EACH_OP (op, block) {
        if (op.ptr != end.ptr) {
            mlirOperationRemoveFromParent(op);
            kw_build_insert(b, op);
        }
    }
    return end;
}

void kw_add_operand(MlirOperation op, MlirValue value) {
    kw_value_list operands = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        kw_vec_push(&operands, kw_operand(op, i));
    kw_vec_push(&operands, value);
    mlirOperationSetOperands(op, operands.count, operands.items);
    kw_vec_destroy(&operands);
}

void kw_replace(MlirOperation op, kw_values values) {
    for (size_t i = 0; i < values.count; i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i), values.items[i]);
    mlirOperationDestroy(op);
}

static MlirWalkResult set_location(MlirOperation op, void *location) {
    mlirOperationSetLocation(op, *(MlirLocation *)location);
    KW_EACH_BLOCK (block, op)
        for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++)
            mlirBlockArgumentSetLocation(mlirBlockGetArgument(block, i), *(MlirLocation *)location);
    return MlirWalkResultAdvance;
}

void kw_relocate(MlirOperation op, MlirLocation location) {
    mlirOperationWalk(op, set_location, &location, MlirWalkPreOrder);
}
