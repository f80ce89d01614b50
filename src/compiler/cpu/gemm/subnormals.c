/* x86's dot products of bf16 take subnormal operands and sums for zero. So packing finds the least
 * magnitude of each strip and panel, and a tile where that could show uses plain multiply-adds. */
#include "compiler/cpu/gemm/microkernel.h"

enum {
    /* Two normal bf16 whose biased exponents reach this sum give a multiple of the least normal
     * f32, and so no sum of such products is subnormal. */
    SAFE_EXPONENTS = 2 * (127 + 7) - 126,
    BF16_FRACTION = 7,
};

MlirValue kw_least_magnitude(kw_builder *b, const kw_gemm *g, const kw_packed_area *area) {
    MlirType halves = kw_vector_of(kw_int_type(b, 16), 2 * g->lanes);
    MlirValue zero = kw_build_int(b, halves, 0), most = zero;
    kw_scope along = kw_open_steps(b, area->used, g->lanes, (kw_carried){&most, 1});
    MlirValue more = most;
    kw_scope down = kw_open_steps(b, area->rows, 1, (kw_carried){&more, 1});
    kw_index at = kw_add(b, kw_multiply(b, down.index, area->stride), along.index);
    MlirValue bits = kw_peek(b, kw_advance(b, area->first, g->type, at), halves, 1);
    bits = kw_apply(b, "arith.subi", zero, bits);
    bits = kw_with_number(b, "arith.andi", bits, INT16_MAX);
    more = kw_apply(b, "arith.maxui", more, bits);
    kw_close(b, &down);

    kw_index rest = kw_multiply(b, kw_subtract(b, area->used, along.index), kw_known(2));
    MlirValue in_use = kw_lane_mask(b, (kw_lane_span){.width = 2 * g->lanes, .count = rest});
    most = kw_select(b, in_use, more, most);
    kw_close(b, &along);
    return kw_reduce_lanes(b, "arith.maxui", most);
}

/* The biased exponent of the least magnitude; beyond all of them if there are only zeros. */
static kw_index least_exponent(kw_builder *b, MlirValue least) {
    kw_index wide = {.value = kw_convert(b, "arith.extui", kw_int_type(b, 64), least)};
    return kw_divide(b, kw_subtract(b, kw_known(1 << 15), wide), kw_known(1 << BF16_FRACTION));
}

kw_predicate kw_meets_no_subnormal(kw_builder *b, const kw_microkernel *kernel) {
    if (!kw_dot_flushes(kernel->gemm))
        return kw_known(1);
    MlirType type = mlirValueGetType(kernel->least_lhs);
    kw_index lhs = least_exponent(b, kernel->least_lhs),
             rhs = least_exponent(b, kw_peek(b, kernel->least_rhs, type, 1));
    return kw_both(b, kw_less(b, kw_known(0), kw_min(b, lhs, rhs)),
                   kw_less(b, kw_known(SAFE_EXPONENTS - 1), kw_add(b, lhs, rhs)));
}

MlirValue kw_unpack(kw_builder *b, const kw_gemm *g, kw_narrow narrow, MlirValue lanes,
                    MlirValue shift) {
    MlirType bits = kw_vector_of(kw_int_type(b, 32 / g->group), g->lanes);
    lanes = kw_apply(b, "arith.shrui", lanes, shift);
    lanes = kw_convert(b, "arith.trunci", bits, lanes);
    lanes = kw_convert(b, "arith.bitcast", kw_vector_of(g->packed_type, g->lanes), lanes);
    const char *widen = narrow == KW_AS_S8   ? "arith.extsi"
                        : narrow == KW_AS_U8 ? "arith.extui"
                                             : "arith.extf";
    return kw_convert(b, widen, kw_vector_of(g->type, g->lanes), lanes);
}
