/* Gathers, and reads past the edge of an array. */
#include "compiler/cpu/vector/places.h"

static MlirValue spread(const kw_lookup *l, kw_index number) {
    return kw_splat(l->b, kw_value_of(l->b, number), l->lanes.width);
}

static MlirValue ramp(const kw_lookup *l, kw_index step) {
    return kw_ramp(l->b, kw_value_of(l->b, step), l->lanes.width);
}

MlirValue kw_gather(const kw_lookup *lookup, const MlirValue *indexes) {
    kw_builder *b = lookup->b;
    const kw_place *place = lookup->place;
    MlirValue pointer = kw_address(b, place, lookup->at), offsets = {0};
    for (int i = 0; i < lookup->node->operand_count; i++) {
        kw_index stride = place->layout->strides[lookup->node->axes[i]];
        if (!mlirTypeIsAVector(mlirValueGetType(indexes[i]))) {
            kw_index distance = kw_multiply(b, kw_index_from(b, indexes[i]), stride);
            pointer = kw_advance(b, pointer, place->element, distance);
            continue;
        }
        if (!offsets.ptr)
            offsets = ramp(lookup, place->strides[lookup->lanes.dim]);
        MlirValue at = kw_convert(b, "arith.index_cast", mlirValueGetType(offsets), indexes[i]);
        at = kw_apply(b, "arith.muli", at, spread(lookup, stride));
        offsets = kw_apply(b, "arith.addi", offsets, at);
    }
    if (!offsets.ptr)
        return kw_load(b, place, pointer, lookup->lanes);
    return kw_load_masked(b, place, pointer, offsets, kw_lane_mask(b, lookup->lanes),
                          kw_zeros(b, kw_vector_of(place->element, lookup->lanes.width)));
}

static kw_index index_along(const kw_lookup *l, int axis) {
    const kw_subscript *subscript = &l->node->table->subscripts[axis];
    kw_index index = kw_known(subscript->offset);
    KW_EACH_DIM (dim, kw_subscript_dims(subscript))
        index = kw_add(l->b, index, kw_multiply(l->b, l->at[dim], kw_known(subscript->steps[dim])));
    return index;
}

static int32_t step_of_lanes(const kw_lookup *l, int axis) {
    return l->lanes.width ? l->node->table->subscripts[axis].steps[l->lanes.dim] : 0;
}

/* Lanes of 32 bits are tested twice as fast, where they hold every index. */
static MlirValue lanes_inside(const kw_lookup *l, int axis) {
    kw_builder *b = l->b;
    kw_index size = l->place->layout->sizes[axis];
    bool small = kw_is_known(size) && size.constant < INT32_MAX / 2;
    MlirType type = kw_vector_of(kw_int_type(b, 32), l->lanes.width);
    MlirValue terms[] = {spread(l, index_along(l, axis)), ramp(l, kw_known(step_of_lanes(l, axis))),
                         spread(l, size)};
    for (size_t i = 0; i < KW_COUNT(terms) && small; i++)
        terms[i] = kw_convert(b, "arith.trunci", type, terms[i]);
    return kw_build_compare(b, "ult", kw_apply(b, "arith.addi", terms[0], terms[1]), terms[2]);
}

/* For a vector that is inside along every axis but those that its lanes run along. */
static MlirValue load_lanes_inside(const kw_lookup *l, kw_dims axes, MlirValue filler) {
    kw_builder *b = l->b;
    MlirValue pointer = kw_address(b, l->place, l->at), mask = {0};
    KW_EACH_DIM (axis, axes)
        if (step_of_lanes(l, axis))
            mask = kw_apply(b, "arith.andi", mask.ptr ? mask : kw_lane_mask(b, l->lanes),
                            lanes_inside(l, axis));
    if (!mask.ptr)
        return kw_load(b, l->place, pointer, l->lanes);
    kw_index stride = l->place->strides[l->lanes.dim];
    return kw_load_masked(b, l->place, pointer, kw_is(stride, 1) ? (MlirValue){0} : ramp(l, stride),
                          mask, filler);
}

kw_predicate kw_is_inside_padding(const kw_lookup *lookup, kw_dims axes) {
    kw_builder *b = lookup->b;
    kw_predicate inside = kw_known(1);
    KW_EACH_DIM (axis, axes) {
        MlirValue index = kw_value_of(b, index_along(lookup, axis)),
                  size = kw_value_of(b, lookup->place->layout->sizes[axis]);
        inside = kw_both(b, inside, kw_when(kw_build_compare(b, "ult", index, size)));
    }
    return inside;
}

MlirValue kw_load_padded(const kw_lookup *lookup, kw_dims axes, MlirValue filler) {
    kw_builder *b = lookup->b;
    filler = kw_splat(b, filler, lookup->lanes.width);
    kw_dims uniform = 0;
    KW_EACH_DIM (axis, axes)
        uniform |= step_of_lanes(lookup, axis) ? 0 : KW_DIM(axis);
    if (!uniform)
        return load_lanes_inside(lookup, axes, filler);
    MlirValue value;
    kw_scope choice = kw_open_choice(b, kw_is_inside_padding(lookup, uniform),
                                     mlirValueGetType(filler), (kw_carried){&value, 1});
    value = load_lanes_inside(lookup, axes, filler);
    kw_otherwise(b, &choice);
    value = filler;
    kw_close(b, &choice);
    return value;
}
