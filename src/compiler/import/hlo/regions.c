/* Comparators and combiners. StableHLO's take tensors of rank 0, and those of `tm_tensor` scalars.
 */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalarize.h"

MlirOperation kw_hlo_close_region(kw_importer *im, intptr_t region) {
    MlirBlock block = kw_first_block(im->op, region);
    MlirOperation last = {0};
    if (block.ptr && !mlirBlockGetNextInRegion(block).ptr)
        KW_EACH_OP (op, block)
            last = op;
    if (!kw_hlo_expect(im, kw_op_is(last, "stablehlo.return tm_tensor.yield"),
                       "needs one block in each region, which ends by returning"))
        return (MlirOperation){0};
    kw_builder b = kw_build_before(last);
    MlirOperation yield = KW_BUILD(&b, "scf.yield", kw_import_operands(im, last));
    mlirOperationDestroy(last);
    return yield;
}

static bool holds_one(MlirValue value, MlirType element) {
    MlirType type = mlirValueGetType(value);
    return mlirTypeEqual(kw_is_scalar_tensor(type) ? kw_element_of(type) : type, element);
}

static bool has_types(MlirOperation end, kw_types arguments, kw_types results) {
    MlirBlock block = mlirOperationGetBlock(end);
    bool fits = (size_t)mlirBlockGetNumArguments(block) == arguments.count &&
                (size_t)mlirOperationGetNumOperands(end) == results.count;
    for (size_t i = 0; fits && i < arguments.count; i++)
        fits = holds_one(mlirBlockGetArgument(block, i), arguments.items[i]);
    for (size_t i = 0; fits && i < results.count; i++)
        fits = holds_one(kw_operand(end, i), results.items[i]);
    return fits;
}

bool kw_hlo_read_region(kw_importer *im, intptr_t region, kw_types arguments, kw_types results) {
    MlirOperation end = kw_hlo_close_region(im, region);
    if (!end.ptr ||
        !kw_hlo_expect(
            im, has_types(end, arguments, results),
            "has a region whose arguments or results do not suit its operands' elements"))
        return false;

    kw_builder b = kw_build_at_start(mlirOperationGetBlock(end), im->b.location);
    for (size_t i = 0; i < arguments.count; i++) {
        MlirValue argument = mlirBlockGetArgument(b.block, i);
        if (!kw_is_scalar_tensor(mlirValueGetType(argument)))
            continue;
        mlirValueSetType(argument, arguments.items[i]);
        MlirValue tensor = kw_wrap_scalar(&b, argument);
        mlirValueReplaceAllUsesExcept(argument, tensor, 1, (MlirOperation[]){kw_definer(tensor)});
    }
    b = kw_build_before(end);
    for (size_t i = 0; i < results.count; i++)
        if (kw_is_scalar_tensor(kw_operand_type(end, i)))
            mlirOperationSetOperand(end, i, kw_unwrap_scalar(&b, kw_operand(end, i)));
    kw_scalarize(im->op);
    return true;
}

bool kw_hlo_read_combiner(kw_importer *im, intptr_t region, kw_tensors tensors) {
    size_t count = tensors.count;
    MlirType *types = kw_arena_alloc(&im->unit->arena, 2 * count, sizeof *types);
    for (size_t i = 0; i < count; i++)
        types[i] = types[count + i] = tensors.items[i].element;
    return kw_hlo_read_region(im, region, (kw_types){types, 2 * count}, (kw_types){types, count});
}

kw_values kw_hlo_apply(kw_importer *im, intptr_t region, kw_values first, kw_values second) {
    size_t count = first.count + second.count;
    MlirValue *arguments = kw_import_values(im, count, first);
    for (size_t i = 0; i < second.count; i++)
        arguments[first.count + i] = second.items[i];
    MlirOperation copy = mlirOperationClone(im->op);
    kw_values results = kw_import_operands(
        im, kw_inline_block(&im->b, kw_first_block(copy, region), (kw_values){arguments, count}));
    mlirOperationDestroy(copy);
    return results;
}
