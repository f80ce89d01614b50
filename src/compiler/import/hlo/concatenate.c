/* jaxlib lowers a concatenation too, but with a branch for each element. */
#include "compiler/import/hlo/hlo.h"

void kw_hlo_concatenate(kw_importer *im) {
    size_t count = mlirOperationGetNumOperands(im->op);
    if (!kw_hlo_expect_counts(im, KW_MAX(count, 1), 1))
        return;
    kw_tensor first = kw_tensor_operand(im, 0);
    size_t axis = kw_hlo_axis(im, "dimension", first.sizes.count), kept = 0;
    MlirValue length = kw_size(im, 0), *parts = kw_import_values(im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++) {
        kw_tensor part = kw_tensor_operand(im, i);
        if (!kw_hlo_expect(im,
                           part.sizes.count == first.sizes.count &&
                               mlirTypeEqual(part.element, first.element),
                           "needs operands of one rank and one type of element"))
            return;
        MlirValue own = part.sizes.items[axis];
        kw_values sizes = kw_hlo_with(im, first.sizes, axis, own);
        kw_hlo_expect_sizes(im, kw_arena_format(&im->unit->arena, "operand %zu", i + 1), part.sizes,
                            sizes);
        if (!im->error && !kw_size_is(own, 0))
            parts[kept++] = kw_tensor_cast(im, part.value, kw_tensor_type(im, part.element, sizes));
        length = kw_size_add(im, length, own);
    }
    if (im->error)
        return;
    kw_tensor whole =
        kw_tensor_empty(im, first.element, kw_hlo_with(im, first.sizes, axis, length));
    if (!kw_hlo_is_empty(whole.sizes))
        whole.value = KW_BUILD_VALUE(&im->b, "tensor.concat", {parts, kept},
                                     KW_TYPES(mlirValueGetType(whole.value)),
                                     {{"dim", kw_integer(&im->b, 64, axis)}});
    kw_tensor_replace(im, 0, whole);
}
