/* GEMMs on Intel's matrix unit, whose instruction multiplies two tiles of 16 by 16 lanes.
 *
 * The same sums come from vectors instead if the system withholds the unit, or where it would flush
 * subnormals. */
#include "compiler/cpu/gemm/microkernel.h"

enum {
    LHS_TILES = 4, /* the first four tiles hold sums */
    RHS_TILES = 6,
    SUMS_ROW = 2 * KW_AMX_SIDE, /* lanes */
    ROWS_IN_VECTORS = 8,
};

static MlirValue tile_number(kw_builder *b, int number) {
    return kw_build_int(b, kw_int_type(b, 8), number);
}

static void move_tile(kw_builder *b, const char *intrinsic, int tile, MlirValue pointer,
                      kw_index row_lanes) {
    MlirValue stride = kw_value_of(b, kw_multiply(b, row_lanes, kw_known(4)));
    kw_build_intrinsic(b, intrinsic, KW_VALUES(tile_number(b, tile), pointer, stride),
                       (kw_types){0});
}

kw_amx kw_open_amx(kw_builder *b, MlirValue sums) {
    return (kw_amx){kw_ask_runtime(b, "kw_rt_open_amx", 1), sums};
}

void kw_close_amx(kw_builder *b, const kw_amx *amx) {
    kw_scope opened = kw_open_if(b, amx->usable);
    kw_build_intrinsic(b, "llvm.x86.tilerelease", (kw_values){0}, (kw_types){0});
    kw_close(b, &opened);
}

static MlirValue sums_at(kw_builder *b, const kw_amx *amx, kw_index row, int vector) {
    kw_index lane =
        kw_add(b, kw_multiply(b, row, kw_known(SUMS_ROW)), kw_known(vector * KW_AMX_SIDE));
    return kw_advance(b, amx->sums, kw_int_type(b, 32), lane);
}

/* The LHS's strip stays in the first cache, and the RHS's panels only pass through. */
static void multiply_tiles(kw_builder *b, const kw_amx *amx, const kw_microkernel *kernel,
                           int row_tiles) {
    const kw_gemm *g = kernel->gemm;
    const kw_k_loop *k = kernel->loops;
    int columns = kernel->vectors, count = row_tiles * columns;
    for (int i = 0; i < count; i++)
        kw_build_intrinsic(b, "llvm.x86.tilezero", KW_VALUES(tile_number(b, i)), (kw_types){0});
    kw_scope loop = kw_open_steps(b, k->count, KW_AMX_SIDE, KW_NOTHING);
    for (int i = 0; i < count; i++) {
        int row = i / columns, column = i % columns;
        kw_index lhs =
            kw_add(b, loop.index, kw_multiply(b, kernel->lhs_row, kw_known(row * KW_AMX_SIDE)));
        kw_index rhs =
            kw_add(b, kw_multiply(b, loop.index, k->rhs), kw_known(column * KW_AMX_SIDE));
        if (column == 0)
            move_tile(b, "llvm.x86.tileloadd64", LHS_TILES + row,
                      kw_advance(b, kernel->lhs, g->type, lhs), kernel->lhs_row);
        if (row == 0)
            move_tile(b, "llvm.x86.tileloaddt164", RHS_TILES + column,
                      kw_advance(b, kernel->rhs, g->type, rhs), k->rhs);
        kw_build_intrinsic(b, g->dot->intrinsic,
                           KW_VALUES(tile_number(b, i), tile_number(b, LHS_TILES + row),
                                     tile_number(b, RHS_TILES + column)),
                           (kw_types){0});
    }
    kw_close(b, &loop);
    for (int i = 0; i < count; i++)
        move_tile(b, "llvm.x86.tilestored64", i,
                  sums_at(b, amx, kw_known(i / columns * KW_AMX_SIDE), i % columns),
                  kw_known(SUMS_ROW));
}

/* One point of K, for some rows from the one at `lhs`. */
static void step_in_vectors(kw_builder *b, const kw_microkernel *kernel, MlirValue lhs,
                            kw_index point, MlirValue *sums) {
    const kw_gemm *g = kernel->gemm;
    MlirType i32 = kw_int_type(b, 32);
    kw_index lane = kw_divide(b, point, kw_known(g->group));
    kw_index within = kw_subtract(b, point, kw_multiply(b, lane, kw_known(g->group)));
    MlirValue shift = kw_value_of(b, kw_multiply(b, within, kw_known(32 / g->group)));
    shift = kw_splat(b, kw_convert(b, "arith.trunci", i32, shift), g->lanes);

    MlirValue rhs_vectors[KW_MAX_VECTORS];
    for (int i = 0; i < kernel->vectors; i++) {
        kw_index at = kw_add(b, kw_multiply(b, lane, kernel->loops->rhs), kw_known(i * g->lanes));
        rhs_vectors[i] =
            kw_peek(b, kw_advance(b, kernel->rhs, i32, at), kw_vector_of(i32, g->lanes), 1);
        rhs_vectors[i] = kw_unpack(b, g, g->dot->rhs, rhs_vectors[i], shift);
    }
    for (int row = 0; row < ROWS_IN_VECTORS; row++) {
        kw_index at = kw_add(b, lane, kw_multiply(b, kernel->lhs_row, kw_known(row)));
        MlirValue element = kw_splat(b, kw_peek(b, kw_advance(b, lhs, i32, at), i32, 1), g->lanes);
        element = kw_unpack(b, g, g->dot->lhs, element, shift);
        for (int i = 0; i < kernel->vectors; i++, sums++)
            *sums = kw_multiply_add(b, element, rhs_vectors[i], *sums);
    }
}

static void multiply_in_vectors(kw_builder *b, const kw_amx *amx, const kw_microkernel *kernel) {
    const kw_gemm *g = kernel->gemm;
    kw_scope rows = kw_open_steps(b, kernel->used_rows, ROWS_IN_VECTORS, KW_NOTHING);
    MlirValue lhs = kw_stride(b, kernel->lhs, g->type, rows.index, kernel->lhs_row);
    MlirValue sums[ROWS_IN_VECTORS * KW_MAX_VECTORS];
    int count = ROWS_IN_VECTORS * kernel->vectors;
    for (int i = 0; i < count; i++)
        sums[i] = kw_zeros(b, kw_vector_of(g->type, g->lanes));
    kw_index points = kw_multiply(b, kernel->loops->count, kw_known(g->group));
    kw_scope k = kw_open_steps(b, points, 1, (kw_carried){sums, count});
    step_in_vectors(b, kernel, lhs, k.index, sums);
    kw_close(b, &k);
    for (int i = 0; i < count; i++) {
        kw_index row = kw_add(b, rows.index, kw_known(i / kernel->vectors));
        kw_poke(b, sums_at(b, amx, row, i % kernel->vectors), sums[i], KW_LINE);
    }
    kw_close(b, &rows);
}

static void prefetch_result(const kw_frame *frame, const kw_microkernel *kernel) {
    kw_builder *b = frame->b;
    const kw_gemm *g = kernel->gemm;
    kw_point point = kw_corner(frame);
    kw_scope rows = kw_open_loop(b, point.at[g->row], kernel->used_rows, kw_known(1), KW_NOTHING);
    point.at[g->row] = rows.index;
    for (int i = 0; i < kernel->vectors; i++) {
        point.at[g->column] = kw_add(b, point.at[g->column], kw_known(g->lanes));
        kw_prefetch(b, kw_address(b, &frame->stores[0], point.at));
    }
    kw_close(b, &rows);
}

void kw_emit_amx_microkernel(const kw_frame *frame, const kw_amx *amx,
                             const kw_microkernel *kernel) {
    kw_builder *b = frame->b;
    const kw_gemm *g = kernel->gemm;
    kw_predicate exact = kw_both(b, amx->usable, kw_meets_no_subnormal(b, kernel));
    if (frame->stores[0].plan->streams)
        prefetch_result(frame, kernel);
    kw_scope choice = kw_open_if(b, exact);
    multiply_tiles(b, amx, kernel, (kernel->rows - 1) / KW_AMX_SIDE + 1);
    kw_otherwise(b, &choice);
    multiply_in_vectors(b, amx, kernel);
    kw_close(b, &choice);

    kw_frame line = *frame;
    kw_scope rows = kw_open_each(&line, g->row);
    kw_index row = kw_subtract(b, rows.index, frame->ranges[g->row].start);
    kw_add_row_of_sums(&line, kernel, sums_at(b, amx, row, 0));
    kw_close(b, &rows);
}
