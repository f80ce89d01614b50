#include "compiler/gpu/grid.h"

/* A device need allow only 65,535 workgroups along x, so more than this many go in rows. */
enum { GRID_WIDTH = 32768 };

kw_grid kw_open_grid(kw_builder *b, const char *module, kw_index groups, int threads) {
    enum { GROUP_X, GROUP_Y, THREAD_X = 3, ARGUMENTS = 12 };
    MlirValue count = kw_as_index(b, groups), one = kw_build_index(b, 1);
    MlirValue width = kw_apply(b, "arith.minui", count, kw_build_index(b, GRID_WIDTH));
    MlirValue height = kw_as_index(b, kw_ceil_divide(b, groups, GRID_WIDTH));
    MlirOperation launch = KW_BUILD(
        b, "gpu.launch", .regions = 1,
        .operands = KW_VALUES(width, height, one, kw_build_index(b, threads), one, one),
        .attributes = {{"operandSegmentSizes",
                        mlirDenseI32ArrayGet(b->context, 11, (int[11]){0, 1, 1, 1, 1, 1, 1})},
                       {"module", mlirFlatSymbolRefAttrGet(b->context, kw_ref(module))}});
    MlirType types[ARGUMENTS];
    for (size_t i = 0; i < ARGUMENTS; i++)
        types[i] = mlirIndexTypeGet(b->context);
    MlirBlock body = kw_add_block(launch, 0, (kw_types){types, ARGUMENTS});

    kw_grid grid = {mlirBlockGetArgument(body, GROUP_X), mlirBlockGetArgument(body, THREAD_X), *b};
    *b = kw_build_at_end(body, b->location);
    if (kw_is_known(groups) && groups.constant <= GRID_WIDTH)
        return grid;
    grid.group =
        kw_plus(b, grid.group, kw_scaled(b, mlirBlockGetArgument(body, GROUP_Y), GRID_WIDTH));
    grid.guard = kw_open_if(b, kw_clamp_index(b, grid.group, groups, GRID_WIDTH).inside);
    return grid;
}

void kw_close_grid(kw_builder *b, const kw_grid *grid) {
    kw_close(b, &grid->guard);
    KW_BUILD(b, "gpu.terminator");
    *b = grid->outside;
}

MlirValue kw_build_specialization(kw_builder *b, kw_specialization which) {
    MlirValue word = KW_BUILD_VALUE(b, "spirv.Undef", .results = KW_TYPES(kw_int_type(b, 32)),
                                    .attributes = {{KW_DECLARED, kw_integer(b, 32, which)}});
    return kw_convert(b, "arith.index_castui", mlirIndexTypeGet(b->context), word);
}

kw_scope kw_open_index_loop(kw_builder *b, kw_index end, kw_index step, kw_carried carried) {
    MlirValue limit = kw_as_index(b, end);
    kw_scope loop = kw_open_for(b, limit, kw_as_index(b, step), carried);
    /* The step after the last may pass 2^31. */
    kw_set_attribute(loop.op, "unsignedCmp", mlirUnitAttrGet(b->context));
    return loop;
}

kw_scope kw_open_update(kw_builder *b, MlirValue condition, kw_carried values) {
    MlirType types[values.count];
    for (size_t i = 0; i < values.count; i++)
        types[i] = mlirValueGetType(values.items[i]);
    MlirOperation op =
        KW_BUILD(b, "scf.if", KW_VALUES(condition), {types, values.count}, .regions = 2);
    kw_scope choice = {op, *b, values};
    *b = kw_build_at_end(kw_add_block(op, 0, (kw_types){0}), b->location);
    return choice;
}

kw_scope kw_open_repeat(kw_builder *b, MlirValue *value) {
    kw_types type = KW_TYPES(mlirValueGetType(*value));
    MlirOperation op = KW_BUILD(b, "scf.while", KW_VALUES(*value), type, .regions = 2);
    kw_scope loop = {op, *b, {value, 1}};
    kw_builder between = kw_build_at_end(kw_add_block(op, 1, type), b->location);
    KW_BUILD(&between, "scf.yield", KW_VALUES(mlirBlockGetArgument(between.block, 0)));
    *b = kw_build_at_end(kw_add_block(op, 0, type), b->location);
    *value = mlirBlockGetArgument(b->block, 0);
    return loop;
}

void kw_close_repeat(kw_builder *b, const kw_scope *loop, MlirValue again) {
    KW_BUILD(b, "scf.condition", KW_VALUES(again, *loop->carried.items));
    *b = loop->outside;
    *loop->carried.items = mlirOperationGetResult(loop->op, 0);
}

kw_bounded kw_clamp_index(kw_builder *b, MlirValue index, kw_index extent, int64_t step) {
    if (kw_is_known(extent) && extent.constant % step == 0)
        return (kw_bounded){index, kw_known(1)};
    MlirValue end = kw_as_index(b, extent);
    return (kw_bounded){kw_apply(b, "arith.minui", index, kw_shifted(b, end, -1)),
                        {.value = kw_build_compare(b, "ult", index, end)}};
}

MlirValue kw_build_quad(kw_builder *b, const MlirValue *lanes) {
    return kw_build_typed(b, "vector.from_elements",
                          kw_vector_of(mlirValueGetType(*lanes), KW_QUAD),
                          (kw_values){lanes, KW_QUAD});
}

MlirValue kw_allocate_flat(kw_builder *b, MlirType element, MlirValue count) {
    int64_t size = mlirShapedTypeGetDynamicSize();
    return kw_allocate(b, mlirMemRefTypeContiguousGet(element, 1, &size, (MlirAttribute){0}),
                       KW_VALUES(count));
}

MlirValue kw_build_shared(kw_builder *b, MlirType element, int64_t count) {
    mlirContextGetOrLoadDialect(b->context, kw_ref("gpu"));
    MlirAttribute space = kw_parse_attribute(b->context, "#gpu.address_space<workgroup>");
    return kw_build_alloc(b, "memref.alloca",
                          mlirMemRefTypeContiguousGet(element, 1, &count, space));
}

MlirValue kw_load_flat(kw_builder *b, MlirValue array, MlirValue index) {
    return kw_build_typed(b, "memref.load", mlirShapedTypeGetElementType(mlirValueGetType(array)),
                          KW_VALUES(array, index));
}

void kw_store_flat(kw_builder *b, MlirValue value, MlirValue array, MlirValue index) {
    KW_BUILD(b, "memref.store", KW_VALUES(value, array, index));
}
