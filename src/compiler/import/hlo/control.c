/* StableHLO's loops and branches. The types on the two sides of an edge may differ in what they
 * know of the sizes, and those of `scf` may not, so every edge gets a cast. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalarize.h"

static MlirType *result_types(kw_importer *im) {
    size_t count = mlirOperationGetNumResults(im->op);
    MlirType *types = kw_arena_alloc(&im->unit->arena, count, sizeof *types);
    for (size_t i = 0; i < count; i++)
        types[i] = kw_result_type(im->op, i);
    return types;
}

static bool is_one_integer(MlirValue tensor, unsigned bits) {
    return kw_is_scalar_tensor(mlirValueGetType(tensor)) &&
           mlirTypeIsAInteger(kw_lane_type(tensor)) && kw_bits_of(kw_lane_type(tensor)) == bits;
}

/* Gives the terminator of a region, if it takes and gives so many values. */
static MlirOperation read_region(kw_importer *im, intptr_t region, intptr_t takes, intptr_t gives) {
    MlirOperation end = kw_hlo_close_region(im, region);
    if (end.ptr && (mlirBlockGetNumArguments(mlirOperationGetBlock(end)) != takes ||
                    mlirOperationGetNumOperands(end) != gives))
        kw_import_refuse(im, "needs region %td to take %td values and give %td", region + 1, takes,
                         gives);
    return end;
}

/* Region i of the new operation is region `first` + i of the one in hand, wrapping around. */
static void take_branches(kw_importer *im, kw_op_form form, size_t first) {
    size_t count = mlirOperationGetNumResults(im->op);
    form.regions = mlirOperationGetNumRegions(im->op);
    form.results = (kw_types){result_types(im), count};
    MlirOperation op = kw_build(&im->b, &form);
    for (size_t i = 0; i < form.regions; i++) {
        size_t from = (first + i) % form.regions;
        MlirOperation end = read_region(im, from, 0, count);
        if (im->error)
            return;
        im->b = kw_build_before(end);
        for (size_t j = 0; j < count; j++)
            mlirOperationSetOperand(end, j,
                                    kw_tensor_cast(im, kw_operand(end, j), kw_result_type(op, j)));
        mlirRegionTakeBody(mlirOperationGetRegion(op, i), mlirOperationGetRegion(im->op, from));
    }
    for (size_t i = 0; i < count; i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(im->op, i),
                                      mlirOperationGetResult(op, i));
}

static MlirValue read_selector(kw_importer *im, unsigned bits) {
    if (mlirOperationGetNumOperands(im->op) == 1 && is_one_integer(kw_operand(im->op, 0), bits))
        return kw_unwrap_scalar(&im->b, kw_operand(im->op, 0));
    kw_import_refuse(im, "needs one operand, a tensor<i%u>", bits);
    return (MlirValue){0};
}

void kw_hlo_if(kw_importer *im) {
    MlirValue condition = read_selector(im, 1);
    if (condition.ptr)
        take_branches(im, (kw_op_form){"scf.if", KW_VALUES(condition)}, 0);
}

/* An index that names no branch takes the last, which is therefore the default. */
void kw_hlo_case(kw_importer *im) {
    MlirValue index = read_selector(im, 32);
    if (!index.ptr)
        return;
    size_t last = mlirOperationGetNumRegions(im->op) - 1;
    int64_t *cases = kw_arena_alloc(&im->unit->arena, last, sizeof *cases);
    for (size_t i = 0; i < last; i++)
        cases[i] = (int64_t)i;
    index = kw_convert(&im->b, "arith.index_cast", mlirIndexTypeGet(im->b.context), index);
    take_branches(
        im,
        (kw_op_form){"scf.index_switch", KW_VALUES(index),
                     .attributes = {{"cases", mlirDenseI64ArrayGet(im->b.context, last, cases)}}},
        last);
}

/* Moves a block's operations to the end of the builder's, with `state` for its arguments. */
static void move_block(kw_importer *im, MlirOperation end, kw_values state) {
    MlirBlock block = mlirOperationGetBlock(end);
    MlirValue *arguments = kw_import_values(im, state.count, state);
    for (size_t i = 0; i < state.count; i++)
        arguments[i] =
            kw_tensor_cast(im, arguments[i], mlirValueGetType(mlirBlockGetArgument(block, i)));
    kw_inline_block(&im->b, block, (kw_values){arguments, state.count});
}

/* JAX passes all that a loop reads as its state. What the body gives back unchanged is not carried,
 * since a carried tensor needs a buffer that may be written. */
void kw_hlo_while(kw_importer *im) {
    size_t count = mlirOperationGetNumOperands(im->op), carried = 0;
    MlirOperation test = read_region(im, 0, count, 1), next = read_region(im, 1, count, count);
    if (!kw_hlo_expect_counts(im, count, count) ||
        !kw_hlo_expect(im, is_one_integer(kw_operand(test, 0), 1),
                       "needs a tensor<i1> from its condition"))
        return;

    MlirValue *state = kw_import_values(im, count, kw_import_operands(im, im->op)),
              *values = kw_import_values(im, 1 + count, (kw_values){0});
    size_t *places = kw_arena_alloc(&im->unit->arena, count, sizeof *places);
    MlirType *types = result_types(im);
    for (size_t i = 0; i < count; i++) {
        state[i] = kw_tensor_cast(im, state[i], types[i]);
        if (kw_operand(next, i).ptr == mlirBlockGetArgument(mlirOperationGetBlock(next), i).ptr)
            continue;
        places[carried] = i;
        types[carried] = types[i];
        values[carried++] = state[i];
    }

    MlirOperation loop =
        KW_BUILD(&im->b, "scf.while", {values, carried}, {types, carried}, .regions = 2);
    for (int region = 0; region < 2; region++) {
        im->b =
            kw_build_at_end(kw_add_block(loop, region, (kw_types){types, carried}), im->b.location);
        for (size_t i = 0; i < carried; i++)
            values[1 + i] = state[places[i]] = mlirBlockGetArgument(im->b.block, i);
        move_block(im, region ? next : test, (kw_values){state, count});
        for (size_t i = 0; region && i < carried; i++)
            values[1 + i] = kw_tensor_cast(im, kw_operand(next, places[i]), types[i]);
        if (!region)
            values[0] = kw_unwrap_scalar(&im->b, kw_operand(test, 0));
        KW_BUILD(&im->b, region ? "scf.yield" : "scf.condition",
                 {values + region, 1 + carried - region});
    }
    for (size_t i = 0; i < carried; i++)
        state[places[i]] = mlirOperationGetResult(loop, i);
    for (size_t i = 0; i < count; i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(im->op, i), state[i]);
}

void kw_hlo_barrier(kw_importer *im) {
    size_t count = mlirOperationGetNumOperands(im->op);
    for (size_t i = 0; i < count && kw_hlo_expect_counts(im, count, count); i++)
        kw_tensor_replace(im, i, kw_tensor_operand(im, i));
    kw_hlo_expect_counts(im, count, count);
}
