/* A constant RHS is packed once, by a step (weights/once.h), into panels that each hold all the
 * blocks of K. The original is then dropped, unless something else uses it. */
#include "compiler/plan/gemm.h"

#include "compiler/weights/once.h"

typedef struct weights {
    const kw_nest *nest;
    const kw_gemm *gemm;
    const kw_access *access;
    kw_once once;
    MlirValue elements; /* the constant, as a flat array in the step */
} weights;

/* The load that an operand is, or that it only rounds, widens and shifts by a zero point; or else
 * NULL. */
static const kw_access *load_behind(const kw_nest *nest, const kw_gemm *g, int number) {
    const kw_node *node = &nest->nodes.items[number];
    bool shifts = kw_op_is(node->op, "arith.addi arith.subi") &&
                  nest->nodes.items[node->operands[1]].kind == KW_NODE_CONSTANT;
    bool stays_narrow = g->dot && kw_op_is(node->op, "arith.extf");
    if (shifts || stays_narrow ||
        kw_op_is(node->op, "arith.extsi arith.extui arith.truncf llvm.fptrunc"))
        return load_behind(nest, g, node->operands[0]);
    return node->access;
}

/* Such an operand, for one element. */
static MlirValue evaluate(kw_builder *b, const kw_nest *nest, int number, MlirValue element) {
    const kw_node *node = &nest->nodes.items[number];
    if (node->access)
        return element;
    MlirValue x = evaluate(b, nest, node->operands[0], element);
    if (node->operand_count == 2)
        return kw_apply(b, kw_op_name(node->op), x,
                        kw_constant(b, nest->nodes.items[node->operands[1]].constant));
    if (mlirTypeIsABF16(node->type) && mlirTypeIsAF32(mlirValueGetType(x)))
        return kw_round_to_bf16(b, x, kw_build_compare(b, "uno", x, x));
    return kw_convert(b, kw_op_name(node->op), node->type, x);
}

static MlirValue load_at(kw_builder *b, MlirValue array, kw_index position) {
    return kw_build_typed(b, "memref.load", kw_lane_type(array),
                          KW_VALUES(array, kw_as_index(b, position)));
}

static void store_at(kw_builder *b, MlirValue array, kw_index position, MlirValue value) {
    value = kw_convert(b, "arith.bitcast", kw_lane_type(array), value);
    KW_BUILD(b, "memref.store", KW_VALUES(value, array, kw_as_index(b, position)));
}

static MlirValue packed_value(weights *w, kw_index source) {
    const kw_gemm *g = w->gemm;
    kw_builder *b = &w->once.b;
    const kw_node *rhs = &w->nest->nodes.items[g->rhs];
    int number = kw_op_is(rhs->op, "arith.extf") ? rhs->operands[0] : g->rhs;
    MlirValue x = evaluate(b, w->nest, number, load_at(b, w->elements, source));
    if (mlirTypeIsAFloat(g->packed_type))
        return x;
    x = kw_convert(b, "arith.trunci", g->packed_type, x);
    return g->flips_rhs ? kw_with_number(b, "arith.xori", x, INT8_MIN) : x;
}

/* As kw_least_magnitude gives it. */
static void note_magnitude(weights *w, kw_index position, MlirValue x) {
    kw_builder *b = &w->once.b;
    MlirType half = kw_int_type(b, 16);
    x = kw_apply(b, "arith.subi", kw_zeros(b, half), kw_convert(b, "arith.bitcast", half, x));
    MlirValue least = kw_convert(b, "arith.bitcast", half, load_at(b, w->once.result, position));
    store_at(b, w->once.result, position,
             kw_apply(b, "arith.maxui", least, kw_with_number(b, "arith.andi", x, INT16_MAX)));
}

/* Packs one panel's columns at a point of K. */
static void pack_step(weights *w, const kw_index *at) {
    const kw_gemm *g = w->gemm;
    kw_builder *b = &w->once.b;
    const kw_memref_view *view = w->access->view;
    kw_index source = kw_known(0), group = kw_known(g->group), split = at[g->k_dims[g->split]];
    for (int axis = 0; axis < view->rank; axis++)
        source.constant += w->access->subscripts[axis].offset * view->axes[axis].stride;
    KW_EACH_DIM (dim, w->nest->reductions | KW_DIM(g->column))
        source = kw_add(b, source,
                        kw_multiply(b, at[dim], kw_known(kw_access_stride(w->access, dim, NULL))));
    kw_index within = kw_subtract(b, split, kw_align_down(b, split, g->steps));
    for (int i = g->split + 1; i < g->k_rank; i++)
        within =
            kw_add(b, kw_multiply(b, within, w->nest->extents[g->k_dims[i]]), at[g->k_dims[i]]);

    kw_index width = kw_known(kw_panel_width(g)), whole = kw_align_down(b, within, g->group);
    kw_index block = kw_multiply(b, kw_prepacked_block(b, w->nest, g, at), group);
    kw_index row =
        kw_add(b, kw_add(b, block, kw_multiply(b, whole, width)), kw_subtract(b, within, whole));
    kw_index rest = kw_subtract(b, w->nest->extents[g->column], at[g->column]);
    kw_scope column = kw_open_steps(b, kw_min(b, rest, width), 1, KW_NOTHING);
    kw_index stride = kw_known(kw_access_stride(w->access, g->column, NULL));
    MlirValue x = packed_value(w, kw_add(b, source, kw_multiply(b, column.index, stride)));
    store_at(b, w->once.result, kw_add(b, row, kw_multiply(b, column.index, group)), x);
    if (kw_dot_flushes(g))
        note_magnitude(w, kw_add(b, block, kw_known(g->panel_lanes * g->group)), x);
    kw_close(b, &column);
}

static int64_t blocks_along(const kw_nest *nest, const kw_gemm *g, int position) {
    int64_t extent = nest->extents[g->k_dims[position]].constant;
    return position < g->split ? extent : (extent - 1) / g->steps + 1;
}

/* In lanes. */
static int64_t block_size(const kw_gemm *g) {
    return g->panel_lanes + (kw_dot_flushes(g) ? KW_LINE / 4 : 0);
}

kw_index kw_prepacked_block(kw_builder *b, const kw_nest *nest, const kw_gemm *g,
                            const kw_index *at) {
    kw_index block = kw_known(0);
    for (int i = 0; i <= g->split; i++)
        block = kw_add(b, kw_multiply(b, block, kw_known(blocks_along(nest, g, i))),
                       kw_divide(b, at[g->k_dims[i]], kw_known(i < g->split ? 1 : g->steps)));
    kw_index panel = kw_divide(b, at[g->column], kw_known(kw_panel_width(g)));
    return kw_add(b, kw_multiply(b, panel, kw_known(g->prepacked_panel)),
                  kw_multiply(b, block, kw_known(block_size(g))));
}

static MlirValue flatten(kw_builder *b, MlirValue dense) {
    int64_t count = 1, zero = 0, one = 1;
    for (intptr_t i = 0; i < kw_rank_of(dense); i++)
        count *= mlirShapedTypeGetDimSize(mlirValueGetType(dense), i);
    MlirType type = mlirMemRefTypeContiguousGet(kw_lane_type(dense), 1, &count, (MlirAttribute){0});
    return KW_BUILD_VALUE(b, "memref.reinterpret_cast", KW_VALUES(dense), KW_TYPES(type),
                          {KW_SEGMENTS(b, 1, 0, 0, 0),
                           {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, &zero)},
                           {"static_sizes", mlirDenseI64ArrayGet(b->context, 1, &count)},
                           {"static_strides", mlirDenseI64ArrayGet(b->context, 1, &one)}});
}

static MlirValue pack(const kw_nest_run *run, weights *w, int64_t lanes) {
    const kw_gemm *g = w->gemm;
    int64_t count = lanes * g->group;
    w->once =
        kw_once_begin(run->symbols, run->site,
                      mlirMemRefTypeContiguousGet(g->packed_type, 1, &count, (MlirAttribute){0}));
    kw_builder *b = &w->once.b;
    w->elements = flatten(b, kw_once_input(&w->once, w->access->view->memref));
    kw_scope loops[KW_MAX_DIMS + 1];
    kw_index at[KW_MAX_DIMS] = {0};
    for (int i = 0; i <= g->k_rank; i++) {
        int dim = i ? g->k_dims[i - 1] : g->column;
        loops[i] = kw_open_steps(b, w->nest->extents[dim], i ? 1 : kw_panel_width(g), KW_NOTHING);
        at[dim] = loops[i].index;
    }
    pack_step(w, at);
    kw_close_all(b, loops, g->k_rank + 1);
    return kw_once_end(&w->once);
}

/* False unless the RHS is a constant, the same in every batch, that serves as nothing else. */
static bool find_weights(MlirSymbolTable symbols, weights *w) {
    const kw_nest *nest = w->nest;
    const kw_gemm *g = w->gemm;
    kw_dims own = nest->reductions | KW_DIM(g->column);
    w->access = load_behind(nest, g, g->rhs);
    const kw_memref_view *view = w->access ? w->access->view : NULL;
    if (!view || !view->dense || !kw_is_constant_memref(symbols, view->memref) ||
        !kw_nest_is_static(nest, own) || (kw_access_dims(w->access) & kw_nest_dims(nest) & ~own))
        return false;
    bool elsewhere[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, nest->outputs[0].start, elsewhere);
    for (int i = 1; i < nest->output_count; i++)
        kw_nest_mark(nest, nest->outputs[i].value, elsewhere);
    return !elsewhere[g->rhs];
}

/* The operand becomes a load that keeps its dimensions, but whose address is only the array's. */
static void replace_operand(kw_nest *nest, kw_gemm *g, const kw_access *packed) {
    kw_node *rhs = &nest->nodes.items[g->rhs];
    *rhs = (kw_node){KW_NODE_LOAD, rhs->type, rhs->dims, .access = packed};
    kw_nest_prune(nest);
    kw_match(nest);
    g->lhs = nest->contraction.lhs;
    g->rhs = nest->contraction.rhs;
}

void kw_prepack_weights(const kw_nest_run *run, kw_nest *nest, kw_gemm *g) {
    kw_arena *arena = &run->unit->arena;
    weights w = {nest, g};
    if (!find_weights(run->symbols, &w))
        return;
    int64_t panel = block_size(g) * blocks_along(nest, g, g->split);
    for (int i = 0; i < g->split; i++)
        panel *= blocks_along(nest, g, i);
    int64_t lanes = panel * ((nest->extents[g->column].constant - 1) / kw_panel_width(g) + 1);
    g->prepacked_panel = panel;
    kw_memref_view *view = kw_arena_alloc(arena, 1, sizeof *view);
    kw_view_describe(run->site, run->symbols, pack(run, &w, lanes), view);
    view->element = g->type; /* it is read by lanes */

    replace_operand(nest, g, kw_arena_copy(arena, &(kw_access){view}, 1, sizeof(kw_access)));
    g->may_skip_packing = false;
    g->scratch_bytes -= g->rhs_bytes;
    g->rhs_bytes = 0;
}
