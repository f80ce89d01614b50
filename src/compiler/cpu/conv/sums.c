/* The results of a block of patches, for one panel of features:
 *
 *     for each line of channels                       a later one's filter is prefetched
 *         transform its filter, if that is done late
 *         for each strip of patches
 *             for each group of channels
 *                 for each column of planes: multiply, and transform the sums into results
 *     for each strip that the guard refuses: the plain sum
 *
 * Beside each result is its margin, which starts at `-N / (0.99 (9 K - J))` and gains L (conv.h).
 * The guard accepts a margin that is not negative. */
#include "compiler/cpu/conv/block.h"
#include "compiler/cpu/gemm/microkernel.h"

#include <math.h>

/* Products of norms up to here leave every sum far from overflow. */
#define LARGEST_SCALE 0x1p100

enum {
    MOST_TILE = KW_MAX_ROWS * KW_MAX_VECTORS,
    UNROLLED_STEPS = 8,
    PREFETCH_DISTANCE = 32, /* channels */
};

static MlirValue add(const kw_patch_block *e, MlirValue x, MlirValue y) {
    return kw_apply(e->b, "arith.addf", x, y);
}

static MlirValue subtract(const kw_patch_block *e, MlirValue x, MlirValue y) {
    return kw_apply(e->b, "arith.subf", x, y);
}

static MlirValue splat_at(const kw_patch_block *e, MlirValue pointer, int64_t offset,
                          MlirType type) {
    MlirValue element = kw_peek(e->b, kw_after(e, pointer, offset), type, sizeof(float));
    return kw_splat(e->b, element, e->w->lanes);
}

/* Of one vector's sums, in a table that has KW_SUMS for each. */
static int64_t sum_at(const kw_patch_block *e, int vector, int sum) {
    return (int64_t)(vector * KW_SUMS + sum) * e->w->lanes;
}

/* Whether each feature of a vector shares a witness with the patch. */
static MlirValue has_witness(const kw_patch_block *e, kw_index patch, MlirValue guard) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    MlirType words = kw_integers_like(e->vector, 0);
    MlirValue shared = kw_zeros(b, words), own = kw_scratch_row(e, w->witnesses, patch);
    kw_scope loop = kw_open_steps(b, kw_known(w->witnesses.row), 1, (kw_carried){&shared, 1});
    MlirValue taps = kw_after(e, kw_row_of(e, guard, loop.index, w->width), KW_RESULTS * w->width);
    MlirValue both =
        kw_apply(b, "arith.andi", kw_peek(b, taps, words, sizeof(float)),
                 splat_at(e, kw_row_of(e, own, loop.index, 1), 0, kw_element_of(words)));
    shared = kw_apply(b, "arith.ori", shared, both);
    kw_close(b, &loop);
    return kw_compare_to(b, "ne", shared, 0);
}

/* Gives the lanes that the guard may yet accept. No comparison with a NaN holds, so those with an
 * infinity or a NaN in either norm are not among them. */
static MlirValue begin_vector(const kw_patch_block *e, kw_index patch, MlirValue guard,
                              MlirValue sums) {
    kw_builder *b = e->b;
    MlirValue zeros = kw_zeros(b, e->vector), norms = kw_scratch_row(e, e->w->norms, patch);
    MlirValue scales[KW_RESULTS], total = zeros;
    for (int i = 0; i < KW_RESULTS; i++) {
        scales[i] = kw_apply(b, "arith.mulf", splat_at(e, norms, i, e->f32),
                             kw_vector_at(e, guard, i * e->w->width));
        total = i ? add(e, total, scales[i]) : scales[i];
    }
    MlirValue most = kw_select(b, has_witness(e, patch, guard),
                               kw_build_float(b, e->vector, LARGEST_SCALE), zeros);
    MlirValue fits = kw_build_compare(b, "ole", total, most);
    scales[0] = kw_select(b, fits, scales[0], kw_build_float(b, e->vector, INFINITY));
    for (int i = 0; i < KW_RESULTS; i++) {
        kw_put_at(e, sums, sum_at(e, 0, i), zeros);
        kw_put_at(e, sums, sum_at(e, 0, KW_RESULTS + i), subtract(e, zeros, scales[i]));
    }
    return fits;
}

/* Gives whether the guard may accept any of the block. */
static kw_predicate begin_sums(const kw_patch_block *e, MlirValue guard) {
    kw_builder *b = e->b;
    MlirValue refused = kw_build_int(b, kw_integers_like(e->vector, 1), 1), all = refused;
    kw_scope patches = kw_open_steps(b, e->patches, 1, (kw_carried){&refused, 1});
    kw_scope lanes =
        kw_open_steps(b, kw_known(e->w->width), e->w->lanes, (kw_carried){&refused, 1});
    MlirValue sums = kw_scratch_row(e, e->w->sums, patches.index);
    MlirValue fits = begin_vector(e, patches.index, kw_row_of(e, guard, lanes.index, 1),
                                  kw_row_of(e, sums, lanes.index, KW_SUMS));
    refused = kw_apply(b, "arith.andi", refused, kw_apply(b, "arith.xori", fits, all));
    kw_close(b, &lanes);
    kw_close(b, &patches);
    return kw_not(b, kw_all_lanes(b, refused));
}

/* A loop over the strips of a block. */
typedef struct strip {
    kw_scope loop;
    kw_index first, rows; /* its patches */
    MlirValue sums;
    kw_predicate is_tall; /* some patch has a second row */
} strip;

static strip open_strips(const kw_patch_block *e) {
    kw_builder *b = e->b;
    kw_index rows = kw_known(e->w->rows);
    strip s = {kw_open_steps(b, kw_ceil_divide(b, e->patches, e->w->rows), 1, KW_NOTHING)};
    s.first = kw_multiply(b, s.loop.index, rows);
    s.rows = kw_min(b, rows, kw_subtract(b, e->patches, s.first));
    s.sums = kw_scratch_row(e, e->w->sums, s.first);
    s.is_tall = kw_either(b, e->is_even, kw_less(b, s.first, e->tall));
    return s;
}

/* Adding to a negative zero changes nothing, not even a sign. */
static void clear_tile(const kw_patch_block *e, MlirValue *sums, int64_t count) {
    MlirValue zeros = kw_build_float(e->b, e->vector, -0.0);
    for (int i = 0; i < count; i++)
        sums[i] = zeros;
}

static void multiply_step(const kw_patch_block *e, const MlirValue *rows, MlirValue rhs,
                          MlirValue *sums) {
    const kw_winograd *w = e->w;
    MlirValue vectors[KW_MAX_VECTORS];
    for (int i = 0; i < w->vectors; i++)
        vectors[i] = kw_vector_at(e, rhs, (int64_t)i * w->lanes);
    for (int row = 0; row < w->rows; row++) {
        MlirValue element = splat_at(e, rows[row], 0, e->f32);
        for (int i = 0; i < w->vectors; i++, sums++)
            *sums = kw_build_same(e->b, w->fuses ? "llvm.intr.fma" : "llvm.intr.fmuladd",
                                  KW_VALUES(element, vectors[i], *sums));
        for (int i = 1; i <= w->vectors; i++)
            sums[-i] = kw_fence(e->b, e->machine, sums[-i]);
    }
}

/* Where a strip's loops are in its patches, in the filter, and in its share of a later line. */
typedef struct cursor {
    MlirValue lhs, rhs, ahead;
} cursor;

/* Moves on by so many planes, of a whole group, and steps within one. */
static cursor advance(const kw_patch_block *e, cursor at, kw_index planes, kw_index steps) {
    const kw_winograd *w = e->w;
    MlirValue lhs = kw_row_of(e, at.lhs, planes, (int64_t)w->rows * KW_LINE_CHANNELS);
    MlirValue rhs = kw_row_of(e, at.rhs, planes, w->group * w->width);
    MlirValue ahead = kw_row_of(e, at.ahead, planes, w->group * w->prefetched);
    return (cursor){kw_row_of(e, lhs, steps, 1), kw_row_of(e, rhs, steps, w->width),
                    kw_row_of(e, ahead, steps, KW_PATCH * w->prefetched)};
}

/* Sums `count` planes of a column, from `place` on. The first two prefetch for all four. */
static void multiply_planes(const kw_patch_block *e, cursor column, kw_index steps, int place,
                            int count, MlirValue *sums) {
    const kw_winograd *w = e->w;
    int64_t tile = (int64_t)w->rows * w->vectors;
    clear_tile(e, sums, count * tile);
    kw_scope loop = kw_open_steps(e->b, steps, 1, (kw_carried){sums, count * tile});
    /* The loop of a short group would be felt. */
    kw_unroll(&loop, (w->group > UNROLLED_STEPS ? 2 : UNROLLED_STEPS) / count);
    for (int i = 0; i < count; i++) {
        cursor at = advance(e, column, kw_known(place + i), loop.index);
        MlirValue rows[KW_MAX_ROWS];
        for (int row = 0; row < w->rows; row++)
            rows[row] = kw_after(e, at.lhs, (int64_t)row * KW_LINE_CHANNELS);
        multiply_step(e, rows, at.rhs, sums + i * tile);
    }
    MlirValue ahead = advance(e, column, kw_known(0), loop.index).ahead;
    for (int64_t i = 0; count > 1 && i < KW_PATCH * w->prefetched; i += KW_LINE_CHANNELS)
        kw_prefetch(e->b, kw_after(e, ahead, i));
    kw_close(e->b, &loop);
}

/* Takes row `y` of a column, which has been transformed down, across to the results. The columns
 * come in the order t1, t2, t0, t3, and give `t0 + (t1 + t2)` and `t3 + (t1 - t2)`. */
static void take_column(const kw_patch_block *e, kw_index turn, int y, const MlirValue *t,
                        MlirValue sums) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    int64_t tile = (int64_t)w->rows * w->vectors, half = tile * w->lanes;
    MlirValue inner = kw_after(e, e->scratch, w->columns + 2 * half * y);
    kw_scope is_inner = kw_open_if(b, kw_less(b, turn, kw_known(2)));
    kw_scope is_first = kw_open_if(b, kw_less(b, turn, kw_known(1)));
    for (int i = 0; i < tile; i++)
        kw_put_at(e, inner, (int64_t)i * w->lanes, t[i]);
    kw_otherwise(b, &is_first);
    for (int64_t i = 0; i < tile; i++) {
        MlirValue first = kw_vector_at(e, inner, i * w->lanes);
        kw_put_at(e, inner, i * w->lanes, add(e, first, t[i]));
        kw_put_at(e, inner, half + i * w->lanes, subtract(e, first, t[i]));
    }
    kw_close(b, &is_first);
    kw_otherwise(b, &is_inner);
    kw_index x = kw_subtract(b, turn, kw_known(2));
    MlirValue from = kw_row_of(e, inner, x, half), to = kw_row_of(e, sums, x, w->lanes);
    for (int i = 0; i < tile; i++) {
        MlirValue result = add(e, t[i], kw_vector_at(e, from, (int64_t)i * w->lanes));
        MlirValue size = kw_build_same(b, "math.absf", KW_VALUES(result));
        int64_t total = sum_at(e, i, 2 * y), margin = sum_at(e, i, KW_RESULTS + 2 * y);
        kw_put_at(e, to, total, add(e, kw_vector_at(e, to, total), result));
        kw_put_at(e, to, margin, add(e, kw_vector_at(e, to, margin), size));
    }
    kw_close(b, &is_inner);
}

/* A column's four sums become two: `m0 + (m1 + m2)` and `m3 + (m1 - m2)`. */
static void multiply_group(const kw_patch_block *e, cursor first, kw_index steps, const strip *s) {
    int tile = e->w->rows * e->w->vectors;
    kw_scope loop = kw_open_steps(e->b, kw_known(KW_PATCH), 1, KW_NOTHING);
    cursor column =
        advance(e, first, kw_multiply(e->b, loop.index, kw_known(KW_PATCH)), kw_known(0));
    MlirValue inner[2 * MOST_TILE], outer[MOST_TILE];
    multiply_planes(e, column, steps, 0, 2, inner);
    for (int i = 0; i < tile; i++) {
        MlirValue m1 = inner[i], m2 = inner[tile + i];
        inner[i] = add(e, m1, m2);
        inner[tile + i] = subtract(e, m1, m2);
    }
    for (int y = 0; y < 2; y++) {
        kw_scope needed = kw_open_if(e->b, y ? s->is_tall : kw_known(1));
        multiply_planes(e, column, steps, 2 + y, 1, outer);
        for (int i = 0; i < tile; i++)
            outer[i] = add(e, outer[i], inner[y * tile + i]);
        take_column(e, loop.index, y, outer, s->sums);
        kw_close(e->b, &needed);
    }
    kw_close(e->b, &loop);
}

/* How many of the next `most` channels exist. */
static kw_index channels_from(const kw_patch_block *e, kw_index first, int64_t most) {
    kw_index left = kw_subtract(e->b, kw_known(e->w->channels), first);
    return e->w->channels % most ? kw_min(e->b, left, kw_known(most)) : kw_known(most);
}

static MlirValue transform_line(const kw_patch_block *e, MlirValue taps, kw_index channels) {
    const kw_winograd *w = e->w;
    MlirValue planes = kw_after(e, e->scratch, w->late_planes), square[KW_PLANES] = {0};
    kw_scope loops[2];
    loops[0] = kw_open_steps(e->b, channels, 1, KW_NOTHING);
    loops[1] = kw_open_steps(e->b, kw_known(w->width), w->lanes, KW_NOTHING);
    MlirValue from =
        kw_row_of(e, kw_row_of(e, taps, loops[0].index, KW_ALL_TAPS * w->width), loops[1].index, 1);
    for (int i = 0; i < KW_ALL_TAPS; i++)
        square[i / KW_TAPS * KW_PATCH + i % KW_TAPS] = kw_vector_at(e, from, i * w->width);
    kw_winograd_of_filter(e->b, square);
    MlirValue to = kw_row_of(e, kw_row_of(e, planes, loops[0].index, w->width), loops[1].index, 1);
    for (int i = 0; i < KW_PLANES; i++)
        kw_put_at(e, to, kw_plane_place(i) * w->group * w->width, square[i]);
    kw_close_all(e->b, loops, 2);
    return planes;
}

/* With each line, one more patch of the strip asks for the data that is needed next. */
static void multiply_lines(const kw_patch_block *e, const kw_frame *panel, MlirValue filter) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    kw_scope lines = kw_open_steps(b, kw_known(w->channels), KW_LINE_CHANNELS, KW_NOTHING);
    kw_index count = channels_from(e, lines.index, KW_LINE_CHANNELS);
    filter = kw_row_of(e, filter, lines.index, w->channel_size);
    MlirValue planes = w->is_late ? transform_line(e, filter, count) : filter;
    strip s = open_strips(e);
    kw_index row = kw_divide(b, lines.index, kw_known(KW_LINE_CHANNELS));
    kw_scope early = kw_open_if(b, kw_less(b, row, s.rows));
    kw_prefetch_patch(e, panel, kw_add(b, s.first, row));
    kw_close(b, &early);

    MlirValue share = kw_row_of(e, kw_after(e, filter, PREFETCH_DISTANCE * w->channel_size),
                                s.loop.index, KW_LINE_CHANNELS * KW_PLANES * w->prefetched);
    kw_scope groups = kw_open_steps(b, count, w->group, KW_NOTHING);
    kw_index channel = kw_add(b, lines.index, groups.index);
    cursor first = {kw_channel_at(e, s.loop.index, channel),
                    kw_row_of(e, planes, groups.index, KW_PLANES * w->width),
                    kw_row_of(e, share, groups.index, KW_PLANES * w->prefetched)};
    multiply_group(e, first, channels_from(e, channel, w->group), &s);
    kw_close_all(b, (kw_scope[]){lines, s.loop, groups}, 3);
}

static kw_predicate is_accepted(const kw_patch_block *e, const strip *s) {
    kw_builder *b = e->b;
    MlirValue accepted = kw_build_int(b, kw_integers_like(e->vector, 1), 1);
    kw_scope loop = kw_open_steps(b, kw_multiply(b, s->rows, kw_known(e->w->sums.row)),
                                  sum_at(e, 1, 0), (kw_carried){&accepted, 1});
    MlirValue sums = kw_row_of(e, s->sums, loop.index, 1), zeros = kw_zeros(b, e->vector);
    for (int i = KW_RESULTS; i < KW_SUMS; i++) {
        MlirValue margin = kw_vector_at(e, sums, sum_at(e, 0, i));
        accepted = kw_apply(b, "arith.andi", accepted, kw_build_compare(b, "oge", margin, zeros));
    }
    kw_close(b, &loop);
    return kw_all_lanes(b, accepted);
}

/* How many pixels of the patch precede a place in a smaller square. */
static kw_index pixel_at(kw_builder *b, kw_index place, int side) {
    kw_index down = kw_divide(b, place, kw_known(side));
    return kw_add(b, place, kw_multiply(b, down, kw_known(KW_PATCH - side)));
}

/* The pixels are read where they lie. Spare rows repeat the last patch. */
static void sum_plainly(const kw_patch_block *e, const strip *s, MlirValue filter) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    MlirValue sums[MOST_TILE], pixels[KW_MAX_ROWS];
    kw_carried tile = {sums, (size_t)w->rows * w->vectors};
    kw_scope results = kw_open_steps(b, kw_known(KW_RESULTS), 1, KW_NOTHING);
    clear_tile(e, sums, (int64_t)tile.count);
    kw_scope taps = kw_open_steps(b, kw_known(KW_ALL_TAPS), 1, tile);
    kw_index pixel = kw_add(b, pixel_at(b, results.index, 2), pixel_at(b, taps.index, KW_TAPS));
    for (int row = 0; row < w->rows; row++) {
        kw_index own = kw_min(b, kw_known(row), kw_subtract(b, s->rows, kw_known(1)));
        MlirValue table = kw_scratch_row(e, w->pixels, kw_add(b, s->first, own));
        pixels[row] = kw_peek(b, kw_row_of(e, table, pixel, KW_POINTER), mlirValueGetType(table),
                              sizeof(float));
    }
    MlirValue rhs = kw_row_of(e, filter, taps.index, w->width);
    kw_scope channels = kw_open_steps(b, kw_known(w->channels), 1, tile);
    for (int row = 0; row < w->rows; row++)
        pixels[row] = kw_row_of(e, pixels[row], channels.index, 1);
    multiply_step(e, pixels, kw_row_of(e, rhs, channels.index, KW_ALL_TAPS * w->width), sums);
    kw_close_all(b, (kw_scope[]){taps, channels}, 2);
    MlirValue to = kw_row_of(e, s->sums, results.index, w->lanes);
    for (size_t i = 0; i < tile.count; i++)
        kw_put_at(e, to, sum_at(e, (int)i, 0), sums[i]);
    kw_close(b, &results);
}

void kw_sum_patches(const kw_patch_block *e, const kw_frame *panel) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    kw_index number = kw_divide(b, panel->ranges[w->feature].start, kw_known(w->width));
    MlirValue guard = kw_row_of(e, e->filter, number, w->panel_size);
    kw_scope hopeful = kw_open_if(b, begin_sums(e, guard));
    multiply_lines(e, panel, kw_after(e, guard, w->guard_size));
    kw_close(b, &hopeful);

    strip s = open_strips(e);
    kw_scope refused = kw_open_if(b, kw_not(b, is_accepted(e, &s)));
    MlirValue taps = kw_after(e, e->filter, w->taps_table.start);
    sum_plainly(e, &s, kw_row_of(e, taps, number, w->taps_table.row));
    kw_close_all(b, (kw_scope[]){s.loop, refused}, 2);
}
