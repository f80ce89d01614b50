/* Constant RHSs are packed while compiling, into panels that each hold all the blocks of
 * K. The original is then dropped, unless something else uses it. */
#include "compiler/plan/gemm.h"

#include "bridge/mlir.h"

typedef struct weights {
    const kw_nest *nest;
    const kw_gemm *gemm;
    const kw_access *access;
    const char *elements;
} weights;

/* The load that an operand is, or that it only widens and shifts by a zero point; or else NULL. */
static const kw_access *load_behind(const kw_nest *nest, const kw_gemm *g, int number) {
    const kw_node *node = &nest->nodes.items[number];
    bool shifts = kw_op_is(node->op, "arith.addi arith.subi") &&
                  nest->nodes.items[node->operands[1]].kind == KW_NODE_CONSTANT;
    bool stays_narrow = g->dot && kw_op_is(node->op, "arith.extf");
    if (shifts || stays_narrow || kw_op_is(node->op, "arith.extsi arith.extui"))
        return load_behind(nest, g, node->operands[0]);
    return node->access;
}

/* The bits of such an operand, for one element. All of MLIR's hosts here are little-endian. */
static uint64_t bits_at(const kw_nest *nest, int number, const char *element) {
    const kw_node *node = &nest->nodes.items[number];
    uint64_t bits = 0;
    if (node->access) {
        memcpy(&bits, element, kw_bytes_of(node->type));
        return bits;
    }
    bits = bits_at(nest, node->operands[0], element);
    if (node->operand_count == 2) {
        uint64_t shift = mlirIntegerAttrGetValueInt(nest->nodes.items[node->operands[1]].constant);
        bits += kw_op_is(node->op, "arith.addi") ? shift : -shift;
    } else if (kw_op_is(node->op, "arith.extsi")) {
        uint64_t sign = (uint64_t)1 << (kw_bits_of(nest->nodes.items[node->operands[0]].type) - 1);
        bits = (bits ^ sign) - sign;
    }
    return bits & (UINT64_MAX >> (64 - kw_bits_of(node->type)));
}

/* Packs the columns of the `step`th point of K. */
static void pack_step(const weights *w, int64_t step, char *packed) {
    const kw_gemm *g = w->gemm;
    const kw_memref_view *view = w->access->view;
    kw_index at[KW_MAX_DIMS] = {0};
    int64_t source = 0, within = step % g->inner;
    for (int axis = 0; axis < view->rank; axis++)
        source += w->access->subscripts[axis].offset * view->axes[axis].stride;
    for (int i = g->k_rank - 1; i >= 0; i--) {
        int dim = g->k_dims[i];
        at[dim] = kw_known(step % w->nest->extents[dim].constant);
        source += at[dim].constant * kw_access_stride(w->access, dim, NULL);
        step /= w->nest->extents[dim].constant;
    }
    within += at[g->k_dims[g->split]].constant % g->steps * g->inner;

    int64_t width = kw_panel_width(g), block = kw_prepacked_block(NULL, w->nest, g, at).constant;
    int64_t stride = kw_access_stride(w->access, g->column, NULL);
    int source_bytes = kw_bytes_of(view->element), bytes = kw_bytes_of(g->packed_type);
    for (int64_t column = 0; column < w->nest->extents[g->column].constant; column++) {
        uint64_t bits =
            bits_at(w->nest, g->rhs, w->elements + (source + column * stride) * source_bytes);
        bits ^= g->flips_rhs ? 0x80 : 0;
        int64_t panel = block + column / width * g->prepacked_panel;
        int64_t lane = panel + within / g->group * width + column % width;
        memcpy(packed + (lane * g->group + within % g->group) * bytes, &bits, bytes);
        if (kw_dot_flushes(g)) {
            /* As kw_least_magnitude gives it. */
            uint16_t *least = (uint16_t *)packed + (panel + g->panel_lanes) * g->group;
            *least = KW_MAX(*least, -bits & INT16_MAX);
        }
    }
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

static MlirValue add_global(MlirSymbolTable symbols, kw_builder *b, MlirType element, int64_t count,
                            const char *bytes) {
    MlirType tensor = mlirRankedTensorTypeGet(1, &count, element, (MlirAttribute){0});
    MlirType type = mlirMemRefTypeContiguousGet(element, 1, &count, (MlirAttribute){0});
    MlirOperation module = kw_enclosing(mlirBlockGetParentOperation(b->block), "builtin.module");
    kw_builder top = kw_build_at_end(kw_body(module), b->location);
    MlirOperation global = KW_BUILD(
        &top, "memref.global",
        .attributes = {{"sym_name", mlirStringAttrGet(b->context, kw_ref("kw.packed"))},
                       {"sym_visibility", mlirStringAttrGet(b->context, kw_ref("private"))},
                       {"type", mlirTypeAttrGet(type)},
                       {"initial_value", mlirDenseElementsAttrRawBufferGet(
                                             tensor, count * kw_bytes_of(element), bytes)},
                       {"constant", mlirUnitAttrGet(b->context)},
                       {"alignment", kw_integer(b, 64, KW_LINE)}});
    MlirStringRef name = mlirStringAttrGetValue(mlirSymbolTableInsert(symbols, global));
    return KW_BUILD_VALUE(b, "memref.get_global", .results = {&type, 1},
                          .attributes = {{"name", mlirFlatSymbolRefAttrGet(b->context, name)}});
}

/* False unless the RHS is a constant, the same in every batch, that serves as nothing else. */
static bool find_weights(weights *w) {
    const kw_nest *nest = w->nest;
    const kw_gemm *g = w->gemm;
    kw_dims own = nest->reductions | KW_DIM(g->column);
    w->access = load_behind(nest, g, g->rhs);
    const kw_memref_view *view = w->access ? w->access->view : NULL;
    if (!view || !view->constant.ptr || !view->dense || !kw_nest_is_static(nest, own) ||
        (kw_access_dims(w->access) & kw_nest_dims(nest) & ~own))
        return false;
    bool elsewhere[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, nest->outputs[0].start, elsewhere);
    for (int i = 1; i < nest->output_count; i++)
        kw_nest_mark(nest, nest->outputs[i].value, elsewhere);

    /* An i1 is stored as bits, and a resource may have been left out of the file. */
    MlirStringRef raw = kw_bridge_raw_elements(view->constant);
    w->elements = raw.data;
    return !elsewhere[g->rhs] &&
           (int64_t)raw.length ==
               mlirElementsAttrGetNumElements(view->constant) * kw_bytes_of(view->element);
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
    if (!find_weights(&w))
        return;
    int64_t panel = block_size(g) * blocks_along(nest, g, g->split);
    for (int i = 0; i < g->split; i++)
        panel *= blocks_along(nest, g, i);
    int64_t lanes = panel * ((nest->extents[g->column].constant - 1) / kw_panel_width(g) + 1);
    char *packed = calloc(lanes, kw_bytes_of(g->type));
    if (!packed)
        return;
    g->prepacked_panel = panel;
    for (int64_t step = (int64_t)kw_nest_volume(nest, nest->reductions); step-- > 0;)
        pack_step(&w, step, packed);
    kw_memref_view *view = kw_arena_alloc(arena, 1, sizeof *view);
    kw_view_describe(run->site, run->symbols,
                     add_global(run->symbols, run->site, g->type, lanes, packed), view);
    free(packed);

    replace_operand(nest, g, kw_arena_copy(arena, &(kw_access){view}, 1, sizeof(kw_access)));
    g->may_skip_packing = false;
    g->scratch_bytes -= g->rhs_bytes;
    g->rhs_bytes = 0;
}
