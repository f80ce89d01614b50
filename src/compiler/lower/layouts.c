/* A layout that has no strides, such as a tiled one, cannot be lowered. But it is one-to-one, so a
 * program that only indexes its buffers cannot tell it from the plain layout, which replaces it. */
#include "compiler/ir/inspect.h"
#include "compiler/lower/steps.h"

static MlirType plain_type(MlirType type);

static MlirType plain_signature(MlirType type) {
    intptr_t inputs = mlirFunctionTypeGetNumInputs(type);
    intptr_t results = mlirFunctionTypeGetNumResults(type);
    MlirType *types = kw_alloc(inputs + results, sizeof *types);
    for (intptr_t i = 0; i < inputs + results; i++)
        types[i] = plain_type(i < inputs ? mlirFunctionTypeGetInput(type, i)
                                         : mlirFunctionTypeGetResult(type, i - inputs));
    type = mlirFunctionTypeGet(mlirTypeGetContext(type), inputs, types, results, types + inputs);
    free(types);
    return type;
}

static MlirType plain_type(MlirType type) {
    if (mlirTypeIsAFunction(type))
        return plain_signature(type);
    if (!kw_lacks_strides(type))
        return type;
    intptr_t rank = mlirShapedTypeGetRank(type);
    int64_t *shape = kw_alloc(rank, sizeof *shape);
    for (intptr_t i = 0; i < rank; i++)
        shape[i] = mlirShapedTypeGetDimSize(type, i);
    type = mlirMemRefTypeContiguousGet(kw_element_of(type), rank, shape,
                                       mlirMemRefTypeGetMemorySpace(type));
    free(shape);
    return type;
}

static void make_plain(MlirValue value) {
    mlirValueSetType(value, plain_type(mlirValueGetType(value)));
}

static void drop_layouts(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        make_plain(mlirOperationGetResult(op, i));
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++) {
        MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, i));
        for (; block.ptr; block = mlirBlockGetNextInRegion(block))
            for (intptr_t j = 0; j < mlirBlockGetNumArguments(block); j++)
                make_plain(mlirBlockGetArgument(block, j));
    }
    if (kw_op_is(op, "func.func memref.global")) {
        const char *name = kw_op_is(op, "func.func") ? "function_type" : "type";
        MlirType type = plain_type(mlirTypeAttrGetValue(kw_attribute(op, name)));
        mlirOperationSetAttributeByName(op, kw_ref(name), mlirTypeAttrGet(type));
    }
}

/* Whether `op` lets anything see where such a buffer's elements lie. */
static bool shows_layout(const kw_unit *unit, MlirOperation op) {
    if (kw_op_is(op, "func.func")) {
        MlirType type = mlirTypeAttrGetValue(kw_attribute(op, "function_type"));
        return !mlirTypeEqual(type, plain_type(type)) &&
               (!kw_body(op).ptr || kw_find_entry(unit, kw_string_attribute(op, "sym_name")));
    }
    return kw_op_is(op, "memref.reinterpret_cast memref.extract_aligned_pointer_as_index "
                        "memref.extract_strided_metadata builtin.unrealized_conversion_cast") &&
           mlirOperationGetNumOperands(op) && kw_lacks_strides(kw_operand_type(op, 0));
}

kw_error *kw_drop_mapped_layouts(kw_unit *unit) {
    kw_op_list ops = kw_collect(unit->module, NULL);
    KW_EACH (op, &ops)
        if (shows_layout(unit, *op))
            return kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(*op),
                                      "this %s exposes a buffer whose layout has no strides; give "
                                      "it a strided layout, or copy it to a buffer that has one",
                                      kw_op_name(*op));
    KW_EACH (op, &ops)
        drop_layouts(*op);
    kw_vec_destroy(&ops);
    return NULL;
}
