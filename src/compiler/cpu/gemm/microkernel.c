/* Each step loads a few vectors of the RHS, and then for each row broadcasts one element
 * of the LHS, and multiplies and adds. Every sum takes its terms in one order, so no choice of
 * threads can change a result. */
#include "compiler/cpu/gemm/microkernel.h"

enum { UNROLLED_STEPS = 4, UNROLLED_WINDOW = 9, SHORT_K = 32 };

typedef struct emitter {
    const kw_frame *frame;
    const kw_microkernel *kernel;
    kw_index rows[KW_MAX_ROWS]; /* from the tile's first */
    MlirValue sums[KW_MAX_ROWS * KW_MAX_VECTORS];
    size_t count;
    bool unpacks; /* the operands of a dot product, and does without its instruction */
} emitter;

static kw_lane_span lanes_of(const kw_microkernel *kernel, int vector) {
    kw_lane_span lanes = kw_full_lanes(kernel->gemm->column, kernel->gemm->lanes);
    if (vector == kernel->vectors - 1)
        lanes.count = kernel->last_lanes;
    return lanes;
}

static kw_point point_of(const emitter *e, size_t sum) {
    const kw_gemm *g = e->kernel->gemm;
    int vector = (int)sum % e->kernel->vectors;
    kw_point point = kw_corner(e->frame);
    point.at[g->row] = kw_add(e->frame->b, point.at[g->row], e->rows[sum / e->kernel->vectors]);
    point.at[g->column] = kw_add(e->frame->b, point.at[g->column], kw_known(vector * g->lanes));
    point.lanes = lanes_of(e->kernel, vector);
    return point;
}

static void fetch_sums(emitter *e, bool first) {
    for (size_t i = 0; i < e->count; i++) {
        kw_point point = point_of(e, i);
        e->sums[i] = first ? kw_evaluate(e->frame, &point, e->frame->nest->outputs[0].start)
                           : kw_load_at(e->frame, &point, &e->frame->stores[0]);
    }
}

static void begin_sums(emitter *e) {
    const kw_gemm *g = e->kernel->gemm;
    const kw_output *output = &e->frame->nest->outputs[0];
    const kw_access *start = e->frame->nest->nodes.items[output->start].access;
    kw_predicate first =
        start && kw_access_equal(start, output->access) ? kw_known(0) : e->kernel->first;
    if (kw_is_known(first)) {
        fetch_sums(e, first.constant);
        return;
    }
    kw_scope choice = kw_open_choice(e->frame->b, first, kw_vector_of(g->type, g->lanes),
                                     (kw_carried){e->sums, e->count});
    fetch_sums(e, true);
    kw_otherwise(e->frame->b, &choice);
    fetch_sums(e, false);
    kw_close(e->frame->b, &choice);
}

MlirValue kw_dot_product(kw_builder *b, const kw_dot *dot, MlirType element, MlirValue x,
                         MlirValue y, MlirValue sum) {
    MlirType narrow = kw_vector_of(element, dot->vector_bits / (int)kw_bits_of(element));
    MlirValue first = kw_convert(b, "llvm.bitcast", narrow, x),
              second = kw_convert(b, "llvm.bitcast", narrow, y);
    /* An instruction for bytes of either kind takes the unsigned ones first. */
    bool swaps = dot->lhs == KW_AS_S8 && dot->rhs == KW_AS_U8;
    MlirValue operands[] = {sum, swaps ? second : first, swaps ? first : second};
    bool alone = dot->form == KW_DOT_ALONE;
    MlirValue result = mlirOperationGetResult(
        kw_build_intrinsic(b, dot->intrinsic, (kw_values){operands + alone, 3 - alone},
                           KW_TYPES(mlirValueGetType(sum))),
        0);
    return alone ? kw_apply(b, "arith.addi", sum, result) : result;
}

static MlirValue dot_product(kw_builder *b, const kw_gemm *g, MlirValue x, MlirValue y,
                             MlirValue sum) {
    return kw_dot_product(b, g->dot, g->packed_type, x, y, sum);
}

MlirValue kw_round_two_to_bf16(kw_builder *b, MlirValue low, MlirValue high) {
    int lanes = (int)mlirShapedTypeGetDimSize(mlirValueGetType(low), 0);
    MlirType type = kw_vector_of(mlirBF16TypeGet(b->context), 2 * lanes);
    MlirOperation call = kw_build_intrinsic(b, "llvm.x86.avx512bf16.cvtne2ps2bf16.512",
                                            KW_VALUES(high, low), KW_TYPES(type));
    return kw_convert(b, "arith.bitcast", kw_integers_like(type, 0),
                      mlirOperationGetResult(call, 0));
}

/* In the order of `vdpbf16ps`, the upper half first. */
static MlirValue dot_product_by_halves(kw_builder *b, const kw_gemm *g, MlirValue x, MlirValue y,
                                       MlirValue sum) {
    MlirType type = kw_vector_of(kw_int_type(b, 32), g->lanes);
    x = kw_convert(b, "arith.bitcast", type, x);
    y = kw_convert(b, "arith.bitcast", type, y);
    for (int bits = 16; bits >= 0; bits -= 16) {
        MlirValue shift = kw_build_int(b, type, bits);
        sum = kw_multiply_add(b, kw_unpack(b, g, g->dot->lhs, x, shift),
                              kw_unpack(b, g, g->dot->rhs, y, shift), sum);
    }
    return sum;
}

void kw_measure_flip(kw_builder *b, kw_microkernel *kernel, kw_index used_rows) {
    const kw_gemm *g = kernel->gemm;
    MlirType type = kw_vector_of(g->type, g->lanes);
    MlirValue top_bits = kw_build_int(b, type, (int32_t)0x80808080);
    kw_index last = kw_subtract(b, used_rows, kw_known(1));
    for (int row = 0; row < g->rows; row++)
        kernel->flip[row] = kw_zeros(b, type);
    kw_scope loop =
        kw_open_steps(b, kernel->loops->count, g->lanes, (kw_carried){kernel->flip, g->rows});
    for (int row = 0; row < g->rows; row++) {
        kw_index start = kw_multiply(b, kw_min(b, kw_known(row), last), kernel->lhs_row);
        MlirValue at = kw_advance(b, kernel->lhs, g->type, kw_add(b, start, loop.index));
        kernel->flip[row] = dot_product(b, g, kw_peek(b, at, type, 1), top_bits, kernel->flip[row]);
    }
    kw_close(b, &loop);
    for (int row = 0; row < g->rows; row++)
        kernel->flip[row] = kw_reduce_lanes(b, "arith.addi", kernel->flip[row]);
}

static MlirOperation build_empty_assembly(kw_builder *b, const char *constraints,
                                          kw_values operands, kw_types results) {
    return KW_BUILD(b, "llvm.inline_asm", operands, results,
                    {{"asm_string", mlirStringAttrGet(b->context, kw_ref(""))},
                     {"constraints", mlirStringAttrGet(b->context, kw_ref(constraints))},
                     {"has_side_effects", mlirUnitAttrGet(b->context)}});
}

MlirValue kw_fence(kw_builder *b, const kw_machine *machine, MlirValue sum) {
    if (!machine->vector_register || kw_bytes_of(kw_lane_type(sum)) < 4)
        return sum;
    char *constraints = kw_format("=%s,0,~{memory}", machine->vector_register);
    MlirOperation fence =
        build_empty_assembly(b, constraints, KW_VALUES(sum), KW_TYPES(mlirValueGetType(sum)));
    free(constraints);
    return mlirOperationGetResult(fence, 0);
}

/* Constants that LLVM has hoisted for other loops would stay in registers, and the sums would spill
 * instead. */
static void evict_vectors(kw_builder *b, const kw_machine *machine) {
    if (!machine->vector_register)
        return;
    kw_text clobbers = {0};
    for (int i = 0; i < machine->registers; i++)
        kw_text_printf(&clobbers, "%s~{xmm%d}", i ? "," : "", i);
    build_empty_assembly(b, kw_text_string(&clobbers), (kw_values){0}, (kw_types){0});
    kw_text_destroy(&clobbers);
}

static bool is_crowded(const emitter *e) {
    return (e->kernel->rows + 1) * (e->kernel->vectors + 1) > e->frame->machine->registers;
}

static MlirValue add_product(kw_builder *b, const kw_gemm *g, MlirValue x, MlirValue y,
                             MlirValue sum) {
    return g->unfused ? kw_apply(b, "arith.addf", sum, kw_apply(b, "arith.mulf", x, y))
                      : kw_multiply_add(b, x, y, sum);
}

static void step(emitter *e, const MlirValue *lhs_rows, kw_index lhs_offset, MlirValue rhs) {
    kw_builder *b = e->frame->b;
    const kw_microkernel *kernel = e->kernel;
    const kw_gemm *g = kernel->gemm;
    kw_place panel = {.element = g->type, .machine = e->frame->machine};
    panel.strides[g->column] = kw_known(1);
    MlirValue vectors[KW_MAX_VECTORS];
    for (int i = 0; i < kernel->vectors; i++)
        vectors[i] = kw_load(b, &panel, kw_advance(b, rhs, g->type, kw_known(i * g->lanes)),
                             lanes_of(kernel, i));
    MlirValue *sum = e->sums;
    for (int row = 0; row < kernel->rows; row++) {
        MlirValue element = kw_peek(b, kw_advance(b, lhs_rows[row], g->type, lhs_offset), g->type,
                                    kw_bytes_of(g->type));
        element = kw_splat(b, element, g->lanes);
        for (int i = 0; i < kernel->vectors; i++, sum++)
            *sum = e->unpacks ? dot_product_by_halves(b, g, element, vectors[i], *sum)
                   : g->dot   ? dot_product(b, g, element, vectors[i], *sum)
                              : add_product(b, g, element, vectors[i], *sum);
        for (int i = 1; i <= kernel->vectors && is_crowded(e); i++)
            sum[-i] = kw_fence(b, e->frame->machine, sum[-i]);
    }
}

/* Each step asks for one of the next strip's rows, in turn. */
static void prefetch_lhs(const emitter *e, kw_index step, kw_index offset) {
    kw_builder *b = e->frame->b;
    const kw_microkernel *kernel = e->kernel;
    kw_index next = kw_subtract(b, step, kw_align_down(b, step, KW_MAX_ROWS));
    kw_index row = kw_add(b, next, kw_known(kernel->gemm->rows));
    kw_prefetch(b, kw_advance(b, kernel->lhs, kernel->gemm->type,
                              kw_add(b, kw_multiply(b, row, kernel->lhs_row), offset)));
}

static void unroll(const kw_microkernel *kernel, int level, const kw_scope *loop) {
    const kw_gemm *g = kernel->gemm;
    bool main =
        kernel->rows == g->rows && kernel->vectors == g->vectors && kw_is_known(kernel->last_lanes);
    /* LLVM would take a chain of `vpdpwssd` apart again, to shorten it. */
    if (g->dot && g->dot->form == KW_DOT_ACCUMULATES && g->packs_lhs)
        return;
    int64_t count = kw_estimate_of(kernel->loops[level].count), steps = 1;
    for (int i = level; i < kernel->loop_count; i++)
        steps *= kw_estimate_of(kernel->loops[i].count);
    bool innermost = level == kernel->loop_count - 1;
    if (level > 0 && steps <= UNROLLED_WINDOW && (main || innermost))
        kw_unroll(loop, (int)count);
    else if (main && innermost && count >= SHORT_K)
        kw_unroll(loop, UNROLLED_STEPS);
}

static void run_k(emitter *e) {
    kw_builder *b = e->frame->b;
    const kw_microkernel *kernel = e->kernel;
    const kw_gemm *g = kernel->gemm;
    MlirValue lhs_rows[KW_MAX_ROWS] = {0}, rhs = kernel->rhs;
    for (int row = 0; row < kernel->rows; row++)
        lhs_rows[row] = kw_stride(b, kernel->lhs, g->type, e->rows[row], kernel->lhs_row);

    kw_scope scopes[KW_MAX_DIMS];
    kw_index lhs_offset = kw_known(0), innermost = kw_known(0), ahead = kernel->ahead;
    for (int i = 0; i < kernel->loop_count; i++) {
        const kw_k_loop *loop = &kernel->loops[i];
        scopes[i] = kw_open_steps(b, loop->count, 1, (kw_carried){e->sums, e->count});
        lhs_offset = kw_add(b, lhs_offset, kw_multiply(b, scopes[i].index, loop->lhs));
        rhs = kw_stride(b, rhs, g->type, scopes[i].index, loop->rhs);
        if (g->rhs_streams)
            ahead = kw_add(
                b, ahead,
                kw_multiply(b, scopes[i].index, kw_divide(b, loop->rhs, kw_known(g->vectors))));
        unroll(kernel, i, &scopes[i]);
        innermost = scopes[i].index;
    }
    if (kernel->prefetches_lhs)
        prefetch_lhs(e, innermost, lhs_offset);
    if (g->rhs_streams)
        kw_prefetch(b, kw_advance(b, kernel->rhs, g->type, ahead));
    step(e, lhs_rows, lhs_offset, rhs);
    kw_close_all(b, scopes, kernel->loop_count);
}

/* The next strip's tile of a large result has this whole strip's time to arrive. */
static void prefetch_below(const emitter *e) {
    const kw_frame *frame = e->frame;
    const kw_gemm *g = e->kernel->gemm;
    for (size_t i = 0; i < e->count; i++) {
        if (i % e->kernel->vectors * frame->machine->vector_bits / 8 % KW_LINE)
            continue;
        kw_point point = point_of(e, i);
        point.at[g->row] = kw_add(frame->b, point.at[g->row], kw_known(g->rows));
        kw_prefetch(frame->b, kw_address(frame->b, &frame->stores[0], point.at));
    }
}

static void store_sums(const emitter *e) {
    for (size_t i = 0; i < e->count; i++) {
        kw_point point = point_of(e, i);
        kw_store_at(e->frame, &point, &e->frame->stores[0], e->sums[i]);
    }
}

static void finish_sums(const emitter *e) {
    kw_point *points = kw_alloc(e->count, sizeof *points);
    for (size_t i = 0; i < e->count; i++)
        points[i] = point_of(e, i);
    kw_store_finished(e->frame, points, e->sums, e->count);
    free(points);
}

/* For sums that began at zero. */
static void add_to_result(const emitter *e) {
    emitter total = *e;
    const char *add = mlirTypeIsAFloat(e->kernel->gemm->type) ? "arith.addf" : "arith.addi";
    begin_sums(&total);
    for (size_t i = 0; i < e->count; i++)
        total.sums[i] = kw_apply(e->frame->b, add, total.sums[i], e->sums[i]);
    store_sums(&total);
}

void kw_add_row_of_sums(const kw_frame *frame, const kw_microkernel *kernel, MlirValue sums) {
    kw_builder *b = frame->b;
    const kw_gemm *g = kernel->gemm;
    emitter e = {frame, kernel, .count = kernel->vectors};
    for (int i = 0; i < kernel->vectors; i++)
        e.sums[i] = kw_peek(b, kw_advance(b, sums, g->type, kw_known(i * g->lanes)),
                            kw_vector_of(g->type, g->lanes), KW_LINE);
    add_to_result(&e);
}

static void run_k_keeping_subnormals(emitter *e) {
    kw_builder *b = e->frame->b;
    const kw_gemm *g = e->kernel->gemm;
    MlirType type = kw_vector_of(g->type, g->lanes);
    kw_scope choice = kw_open_choice(b, kw_meets_no_subnormal(b, e->kernel), type,
                                     (kw_carried){e->sums, e->count});
    for (int arm = 0; arm < 2; arm++) {
        if ((e->unpacks = arm))
            kw_otherwise(b, &choice);
        for (size_t i = 0; i < e->count; i++)
            e->sums[i] = kw_zeros(b, type);
        run_k(e);
    }
    kw_close(b, &choice);
}

void kw_emit_microkernel(const kw_frame *frame, const kw_microkernel *kernel) {
    emitter e = {frame, kernel, .count = kernel->rows * kernel->vectors};
    /* Rows beyond those in use repeat the last, and so store its sums a second time. */
    kw_index last = kw_subtract(frame->b, kernel->used_rows, kw_known(1));
    for (int row = 1; row < kernel->rows; row++)
        e.rows[row] = kw_min(frame->b, kw_known(row), last);
    if (frame->stores[0].plan->streams)
        prefetch_below(&e);
    if (is_crowded(&e))
        evict_vectors(frame->b, frame->machine);
    if (kw_dot_flushes(kernel->gemm)) {
        run_k_keeping_subnormals(&e);
        add_to_result(&e);
        return;
    }
    begin_sums(&e);
    for (size_t i = 0; i < e.count && kernel->gemm->flips_rhs; i++) {
        MlirValue flip = kw_splat(frame->b, kernel->flip[i / kernel->vectors], kernel->gemm->lanes);
        e.sums[i] = kw_apply(frame->b, "arith.subi", e.sums[i], flip);
    }
    run_k(&e);
    (kernel->gemm->finishes ? finish_sums : store_sums)(&e);
}
