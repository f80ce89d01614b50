#include "compiler/cpu/gemm/amx.h"

#include "compiler/cpu/gemm/subnormals.h"

enum {
    LEFT_TILES = 4, /* the first four tiles hold sums */
    RIGHT_TILES = 6,
    SUMS_ROW = 2 * KW_AMX_SIDE, /* lanes */
    ROWS_IN_VECTORS = 8,
};

static MlirValue tile_number(kw_builder *b, int number) {
    return kw_build_int(b, mlirIntegerTypeGet(b->context, 8), number);
}

static void move_tile(kw_builder *b, const char *intrinsic, int tile, MlirValue pointer,
                      kw_index row_lanes) {
    MlirValue stride = kw_value_of(b, kw_multiply(b, row_lanes, kw_known(4)));
    kw_build_intrinsic(b, intrinsic, KW_VALUES(tile_number(b, tile), pointer, stride),
                       (kw_types){0});
}

kw_amx kw_open_amx(kw_builder *b, MlirValue sums) {
    MlirOperation call = kw_build_call(b, "kw_rt_open_amx", (kw_values){0},
                                       KW_TYPES(mlirIntegerTypeGet(b->context, 1)));
    return (kw_amx){{.value = mlirOperationGetResult(call, 0)}, sums};
}

void kw_close_amx(kw_builder *b, const kw_amx *amx) {
    kw_scope opened = kw_open_if(b, amx->usable);
    kw_build_intrinsic(b, "llvm.x86.tilerelease", (kw_values){0}, (kw_types){0});
    kw_close(b, &opened);
}

static MlirValue sums_at(kw_builder *b, const kw_amx *amx, kw_index row, int vector) {
    kw_index lane =
        kw_add(b, kw_multiply(b, row, kw_known(SUMS_ROW)), kw_known(vector * KW_AMX_SIDE));
    return kw_advance(b, amx->sums, mlirIntegerTypeGet(b->context, 32), lane);
}

/* The left factor's strip stays in the first cache, and the right's panels only pass through. */
static void multiply_tiles(kw_builder *b, const kw_amx *amx, const kw_microkernel *kernel,
                           int row_tiles) {
    const kw_contraction *c = kernel->contraction;
    const kw_depth_loop *depth = kernel->loops;
    int columns = kernel->vectors, count = row_tiles * columns;
    for (int i = 0; i < count; i++)
        kw_build_intrinsic(b, "llvm.x86.tilezero", KW_VALUES(tile_number(b, i)), (kw_types){0});
    kw_scope loop = kw_open_loop(b, kw_known(0), depth->count, kw_known(KW_AMX_SIDE), KW_NOTHING);
    for (int i = 0; i < count; i++) {
        int row = i / columns, column = i % columns;
        kw_index left =
            kw_add(b, loop.index, kw_multiply(b, kernel->left_row, kw_known(row * KW_AMX_SIDE)));
        kw_index right =
            kw_add(b, kw_multiply(b, loop.index, depth->right), kw_known(column * KW_AMX_SIDE));
        if (column == 0)
            move_tile(b, "llvm.x86.tileloadd64", LEFT_TILES + row,
                      kw_advance(b, kernel->left, c->type, left), kernel->left_row);
        if (row == 0)
            move_tile(b, "llvm.x86.tileloaddt164", RIGHT_TILES + column,
                      kw_advance(b, kernel->right, c->type, right), depth->right);
        kw_build_intrinsic(b, c->dot->intrinsic,
                           KW_VALUES(tile_number(b, i), tile_number(b, LEFT_TILES + row),
                                     tile_number(b, RIGHT_TILES + column)),
                           (kw_types){0});
    }
    kw_close(b, &loop);
    for (int i = 0; i < count; i++)
        move_tile(b, "llvm.x86.tilestored64", i,
                  sums_at(b, amx, kw_known(i / columns * KW_AMX_SIDE), i % columns),
                  kw_known(SUMS_ROW));
}

/* One point of the depth, for some rows from the one at `left`. */
static void step_in_vectors(kw_builder *b, const kw_microkernel *kernel, MlirValue left,
                            kw_index point, MlirValue *sums) {
    const kw_contraction *c = kernel->contraction;
    MlirType i32 = mlirIntegerTypeGet(b->context, 32);
    kw_index lane = kw_divide(b, point, kw_known(c->group));
    kw_index within = kw_subtract(b, point, kw_multiply(b, lane, kw_known(c->group)));
    MlirValue shift = kw_value_of(b, kw_multiply(b, within, kw_known(32 / c->group)));
    shift = kw_splat(b, kw_build_typed(b, "arith.trunci", i32, KW_VALUES(shift)), c->lanes);

    MlirValue rights[KW_MAX_VECTORS];
    for (int i = 0; i < kernel->vectors; i++) {
        kw_index at = kw_add(b, kw_multiply(b, lane, kernel->loops->right), kw_known(i * c->lanes));
        rights[i] =
            kw_peek(b, kw_advance(b, kernel->right, i32, at), kw_vector_of(i32, c->lanes), 1);
        rights[i] = kw_unpack(b, c, c->dot->right, rights[i], shift);
    }
    for (int row = 0; row < ROWS_IN_VECTORS; row++) {
        kw_index at = kw_add(b, lane, kw_multiply(b, kernel->left_row, kw_known(row)));
        MlirValue element = kw_splat(b, kw_peek(b, kw_advance(b, left, i32, at), i32, 1), c->lanes);
        element = kw_unpack(b, c, c->dot->left, element, shift);
        for (int i = 0; i < kernel->vectors; i++, sums++)
            *sums = kw_multiply_add(b, element, rights[i], *sums);
    }
}

static void multiply_in_vectors(kw_builder *b, const kw_amx *amx, const kw_microkernel *kernel) {
    const kw_contraction *c = kernel->contraction;
    kw_scope rows =
        kw_open_loop(b, kw_known(0), kernel->used_rows, kw_known(ROWS_IN_VECTORS), KW_NOTHING);
    MlirValue left =
        kw_advance(b, kernel->left, c->type, kw_multiply(b, rows.index, kernel->left_row));
    MlirValue sums[ROWS_IN_VECTORS * KW_MAX_VECTORS];
    int count = ROWS_IN_VECTORS * kernel->vectors;
    for (int i = 0; i < count; i++)
        sums[i] = kw_zeros(b, kw_vector_of(c->type, c->lanes));
    kw_index points = kw_multiply(b, kernel->loops->count, kw_known(c->group));
    kw_scope depth = kw_open_loop(b, kw_known(0), points, kw_known(1), (kw_carried){sums, count});
    step_in_vectors(b, kernel, left, depth.index, sums);
    kw_close(b, &depth);
    for (int i = 0; i < count; i++) {
        kw_index row = kw_add(b, rows.index, kw_known(i / kernel->vectors));
        kw_poke(b, sums_at(b, amx, row, i % kernel->vectors), sums[i], KW_LINE);
    }
    kw_close(b, &rows);
}

static void prefetch_result(const kw_frame *frame, const kw_microkernel *kernel) {
    kw_builder *b = frame->b;
    const kw_contraction *c = kernel->contraction;
    kw_point point = kw_corner(frame);
    kw_scope rows = kw_open_loop(b, point.at[c->row], kernel->used_rows, kw_known(1), KW_NOTHING);
    point.at[c->row] = rows.index;
    for (int i = 0; i < kernel->vectors; i++) {
        point.at[c->column] = kw_add(b, point.at[c->column], kw_known(c->lanes));
        kw_prefetch(b, kw_address(b, &frame->stores[0], point.at));
    }
    kw_close(b, &rows);
}

void kw_emit_amx_microkernel(const kw_frame *frame, const kw_amx *amx,
                             const kw_microkernel *kernel) {
    kw_builder *b = frame->b;
    const kw_contraction *c = kernel->contraction;
    kw_predicate exact = kw_both(b, amx->usable, kw_meets_no_subnormal(b, kernel));
    if (frame->stores[0].streams)
        prefetch_result(frame, kernel);
    kw_scope choice = kw_open_if(b, exact);
    multiply_tiles(b, amx, kernel, (kernel->rows - 1) / KW_AMX_SIDE + 1);
    kw_otherwise(b, &choice);
    multiply_in_vectors(b, amx, kernel);
    kw_close(b, &choice);

    kw_frame line = *frame;
    kw_scope rows = kw_open_each(&line, c->row);
    kw_index row = kw_subtract(b, rows.index, frame->ranges[c->row].start);
    kw_add_row_of_sums(&line, kernel, sums_at(b, amx, row, 0));
    kw_close(b, &rows);
}
