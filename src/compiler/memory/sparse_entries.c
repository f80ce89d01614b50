#include "compiler/memory/sparse_entries.h"

#include "compiler/ir/build.h"
#include "compiler/ir/passes.h"

#include <mlir-c/Dialect/SparseTensor.h>

bool kw_passes_sparse_tensors(MlirOperation function) {
    MlirType type = mlirTypeAttrGetValue(kw_attribute(function, "function_type"));
    bool sparse = false;
    for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(type); i++)
        sparse |= kw_is_sparse(mlirFunctionTypeGetInput(type, i));
    for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
        sparse |= kw_is_sparse(mlirFunctionTypeGetResult(type, i));
    return sparse;
}

/* How many levels share the last array of coordinates, entry by entry: more than one for COO. */
static int64_t count_interleaved_levels(MlirType sparse) {
    MlirAttribute encoding = mlirRankedTensorTypeGetEncoding(sparse);
    intptr_t rank = mlirSparseTensorEncodingGetLvlRank(encoding), level = rank - 1;
    while (mlirSparseTensorEncodingAttrGetLvlFmt(encoding, level) ==
               MLIR_SPARSE_TENSOR_LEVEL_SINGLETON &&
           !(mlirSparseTensorEncodingAttrGetLvlType(encoding, level) & MLIR_SPARSE_PROPERTY_SOA))
        level--;
    return rank - level;
}

/* MLIR's wrapper takes that array flat, and its `assemble` wants a row for each entry. */
static void split_into_rows(MlirOperation assemble) {
    int64_t width = count_interleaved_levels(kw_result_type(assemble, 0));
    intptr_t last = mlirOperationGetNumOperands(assemble) - 2;
    if (width == 1 || mlirShapedTypeGetRank(kw_operand_type(assemble, last)) != 1)
        return;
    kw_builder b = kw_build_before(assemble);
    MlirValue flat = kw_operand(assemble, last);
    MlirValue rows = kw_build_same(&b, "arith.divui",
                                   KW_VALUES(kw_build_dim(&b, flat, 0), kw_build_index(&b, width)));
    const int64_t shape[] = {mlirShapedTypeGetDynamicSize(), width};
    MlirType type = mlirRankedTensorTypeGet(2, shape, kw_element_of(mlirValueGetType(flat)),
                                            mlirAttributeGetNull());
    mlirOperationSetOperand(
        assemble, last,
        KW_BUILD_VALUE(&b, "tensor.expand_shape", KW_VALUES(flat, rows), KW_TYPES(type),
                       {{"reassociation", kw_parse_attribute(b.context, "[[0, 1]]")},
                        {"static_output_shape", mlirDenseI64ArrayGet(b.context, 2, shape)}}));
}

/* And it returns one level's coordinates, where it declares the whole array. */
static void return_all_levels(MlirOperation coordinates) {
    MlirOpOperand use = mlirValueGetFirstUse(mlirOperationGetResult(coordinates, 0));
    MlirOperation ret = use.ptr ? mlirOpOperandGetOwner(use) : (MlirOperation){0};
    if (!kw_op_is(ret, "func.return"))
        return;
    MlirType declared = mlirFunctionTypeGetResult(
        mlirTypeAttrGetValue(kw_attribute(mlirOperationGetParentOperation(ret), "function_type")),
        mlirOpOperandGetOperandNumber(use));
    kw_builder b = kw_build_before(coordinates);
    if (!mlirTypeEqual(declared, kw_result_type(coordinates, 0)))
        kw_replace(coordinates,
                   KW_VALUES(kw_build_typed(&b, "sparse_tensor.coordinates_buffer", declared,
                                            KW_VALUES(kw_operand(coordinates, 0)))));
}

/* Gives the function's body, and leaves it one that holds nothing. */
static MlirRegion take_body(kw_arena *arena, MlirOperation function) {
    MlirRegion body = mlirRegionCreate();
    mlirRegionTakeBody(body, mlirOperationGetRegion(function, 0));
    MlirBlock first = mlirRegionGetFirstBlock(body);
    if (!first.ptr)
        return body;
    intptr_t count = mlirBlockGetNumArguments(first);
    MlirType *types = kw_arena_alloc(arena, count, sizeof *types);
    for (intptr_t i = 0; i < count; i++)
        types[i] = mlirValueGetType(mlirBlockGetArgument(first, i));
    kw_builder b = kw_build_at_end(kw_add_block(function, 0, (kw_types){types, count}),
                                   mlirOperationGetLocation(function));
    mlirContextGetOrLoadDialect(b.context, kw_ref("ub"));
    KW_BUILD(&b, "ub.unreachable");
    return body;
}

/* The pass would also fold all that it sees, before the checks and workarounds have seen it. */
static kw_error *add_wrappers(kw_unit *unit) {
    kw_op_list functions = kw_collect(unit->module, "func.func");
    MlirRegion *bodies = kw_arena_alloc(&unit->arena, functions.count, sizeof *bodies);
    for (size_t i = 0; i < functions.count; i++)
        bodies[i] = take_body(&unit->arena, functions.items[i]);
    KW_TRY(kw_run_passes(unit, unit->module, "sparse-assembler{direct-out}"));
    for (size_t i = 0; i < functions.count; i++) {
        mlirRegionTakeBody(mlirOperationGetRegion(functions.items[i], 0), bodies[i]);
        mlirRegionDestroy(bodies[i]);
    }
    kw_vec_destroy(&functions);
    return NULL;
}

kw_error *kw_wrap_sparse_entries(kw_unit *unit, const kw_op_list *entries) {
    /* MLIR renames an entry and leaves its callers as they are, so they are sent ahead of it. */
    KW_EACH (entry, entries) {
        kw_span name = kw_string_attribute(*entry, "sym_name");
        const char *inner = kw_arena_format(&unit->arena, "_internal_%.*s", KW_SPAN_ARGS(name));
        mlirSymbolTableReplaceAllSymbolUses((MlirStringRef){name.data, name.size}, kw_ref(inner),
                                            unit->module);
    }
    KW_TRY(add_wrappers(unit));
    KW_EACH_UNDER (op, unit->module, "sparse_tensor.assemble sparse_tensor.coordinates") {
        if (kw_op_is(*op, "sparse_tensor.assemble"))
            split_into_rows(*op);
        else
            return_all_levels(*op);
    }
    return kw_verify(unit, unit->module);
}
