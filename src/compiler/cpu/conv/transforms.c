/* Each transform acts on the columns of a square, and then on its rows. */
#include "compiler/cpu/conv/conv.h"

/* A number with a bit among the last 4 of its 24 has at least 21 digits, and one with a bit among
 * the last 20 has at least 5. Their product has at least 25. */
enum { PIXEL_BITS = 4, TAP_BITS = 20 };

typedef void line_transform(kw_builder *b, MlirValue *line);

static MlirValue add(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "arith.addf", x, y);
}

static MlirValue subtract(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "arith.subf", x, y);
}

static void filter_line(kw_builder *b, MlirValue *g) {
    MlirValue half = kw_build_float(b, mlirValueGetType(g[0]), 0.5), ends = add(b, g[0], g[2]);
    g[3] = g[2];
    g[2] = kw_apply(b, "arith.mulf", subtract(b, ends, g[1]), half);
    g[1] = kw_apply(b, "arith.mulf", add(b, ends, g[1]), half);
}

static void patch_line(kw_builder *b, MlirValue *d) {
    MlirValue second = d[1], third = d[2];
    d[0] = subtract(b, d[0], third);
    d[1] = add(b, second, third);
    d[2] = subtract(b, third, second);
    d[3] = subtract(b, d[3], second);
}

/* From a square of side `from`. */
static void transform(kw_builder *b, line_transform *each, int from, MlirValue *square) {
    for (int x = 0; x < from; x++) {
        MlirValue column[KW_PATCH];
        for (int y = 0; y < KW_PATCH; y++)
            column[y] = square[y * KW_PATCH + x];
        each(b, column);
        for (int y = 0; y < KW_PATCH; y++)
            square[y * KW_PATCH + x] = column[y];
    }
    for (ptrdiff_t y = 0; y < KW_PATCH; y++)
        each(b, &square[y * KW_PATCH]);
}

void kw_winograd_of_filter(kw_builder *b, MlirValue *square) {
    transform(b, filter_line, KW_TAPS, square);
}

void kw_winograd_of_patch(kw_builder *b, MlirValue *square) {
    transform(b, patch_line, KW_PATCH, square);
}

static MlirValue is_long(kw_builder *b, MlirValue x, int last_bits) {
    MlirValue bits = kw_convert(b, "arith.bitcast", kw_integers_like(mlirValueGetType(x), 0), x);
    return kw_compare_to(b, "ne", kw_with_number(b, "arith.andi", bits, (1 << last_bits) - 1), 0);
}

MlirValue kw_is_long_pixel(kw_builder *b, MlirValue x) {
    return is_long(b, x, PIXEL_BITS);
}

MlirValue kw_is_long_tap(kw_builder *b, MlirValue x) {
    return is_long(b, x, TAP_BITS);
}

MlirValue kw_guard_norm(kw_builder *b, MlirValue squares, MlirValue is_nonzero) {
    MlirType type = mlirValueGetType(squares);
    MlirValue root = kw_build_same(b, "math.sqrt", KW_VALUES(squares));
    return kw_select(b, is_nonzero, add(b, root, kw_build_float(b, type, 0x1p-52)),
                     kw_zeros(b, type));
}
