#include "compiler/graph/loops/window.h"

/* An entry of one of a view's static lists. */
static int64_t static_part(kw_builder *b, kw_index number, bool dynamic, kw_value_list *operands) {
    if (kw_is_known(number) && !dynamic)
        return number.constant;
    kw_vec_push(operands, kw_as_index(b, number));
    return mlirShapedTypeGetDynamicSize();
}

MlirValue kw_build_window(kw_builder *b, MlirValue memref, const kw_strided_window *w) {
    kw_value_list operands = {0};
    kw_vec_push(&operands, memref);
    int64_t offset = static_part(b, w->offset, w->offset.constant < 0, &operands);
    int64_t sizes[KW_MAX_DIMS], strides[KW_MAX_DIMS];
    int offsets_end = (int)operands.count;
    for (int i = 0; i < w->rank; i++)
        sizes[i] = static_part(b, w->sizes[i], w->sizes[i].constant < 0, &operands);
    int sizes_end = (int)operands.count;
    for (int i = 0; i < w->rank; i++)
        strides[i] = static_part(b, w->strides[i], kw_is(w->strides[i], 0), &operands);
    bool dense = operands.count == 1 && offset == 0;
    for (int i = 0; dense && i < w->rank; i++)
        dense = strides[i] == (i + 1 < w->rank ? sizes[i + 1] * strides[i + 1] : 1);

    MlirAttribute layout =
        dense ? (MlirAttribute){0} : mlirStridedLayoutAttrGet(b->context, offset, w->rank, strides);
    MlirType type =
        mlirMemRefTypeGet(kw_lane_type(memref), w->rank, sizes, layout, (MlirAttribute){0});
    if (!dense || !mlirTypeEqual(type, mlirValueGetType(memref)))
        memref = KW_BUILD_VALUE(
            b, "memref.reinterpret_cast", {operands.items, operands.count}, KW_TYPES(type),
            {KW_SEGMENTS(b, 1, offsets_end - 1, sizes_end - offsets_end,
                         (int)operands.count - sizes_end),
             {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, &offset)},
             {"static_sizes", mlirDenseI64ArrayGet(b->context, w->rank, sizes)},
             {"static_strides", mlirDenseI64ArrayGet(b->context, w->rank, strides)}});
    kw_vec_destroy(&operands);
    return memref;
}
