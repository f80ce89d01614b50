/* Constant right factors are packed while compiling, into panels that each hold all the blocks of
 * the depth. The original is then dropped, unless something else uses it. */
#include "compiler/cpu/gemm/gemm.h"

#include "bridge/mlir.h"
#include "compiler/cpu/gemm/subnormals.h"

typedef struct weights {
    const kw_nest *nest;
    const kw_product *product;
    const kw_access *access;
    const char *elements;
} weights;

/* The load that a factor is, or that it only widens and shifts by a zero point; or else NULL. */
static const kw_access *load_behind(const kw_nest *nest, const kw_contraction *c, int number) {
    const kw_node *node = &nest->nodes.items[number];
    bool shifts = kw_op_is(node->op, "arith.addi arith.subi") &&
                  nest->nodes.items[node->operands[1]].kind == KW_NODE_CONSTANT;
    bool stays_narrow = c->dot && kw_op_is(node->op, "arith.extf");
    if (shifts || stays_narrow || kw_op_is(node->op, "arith.extsi arith.extui"))
        return load_behind(nest, c, node->operands[0]);
    return node->access;
}

static int bits_of(const kw_node *node) {
    return mlirTypeIsAInteger(node->type) ? (int)mlirIntegerTypeGetWidth(node->type)
                                          : 8 * kw_bytes_of(node->type);
}

/* The bits of such a factor, for one element. All of MLIR's hosts here are little-endian. */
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
        uint64_t sign = (uint64_t)1 << (bits_of(&nest->nodes.items[node->operands[0]]) - 1);
        bits = (bits ^ sign) - sign;
    }
    return bits & (UINT64_MAX >> (64 - bits_of(node)));
}

/* Packs the columns of the `step`th point of the depth. */
static void pack_step(const weights *w, int64_t step, char *packed) {
    const kw_product *p = w->product;
    const kw_contraction *c = &p->contraction;
    const kw_memref_view *view = w->access->view;
    kw_index at[KW_MAX_DIMS] = {0};
    int64_t source = 0, within = step % p->inner;
    for (int axis = 0; axis < view->rank; axis++)
        source += w->access->subscripts[axis].offset * view->axes[axis].stride;
    for (int i = p->depth_count - 1; i >= 0; i--) {
        int dim = p->depths[i];
        at[dim] = kw_known(step % w->nest->extents[dim].constant);
        source += at[dim].constant * kw_access_stride(w->access, dim, NULL);
        step /= w->nest->extents[dim].constant;
    }
    within += at[p->depths[p->split]].constant % p->steps * p->inner;

    int64_t width = kw_panel_width(c), block = kw_prepacked_block(NULL, w->nest, p, at).constant;
    int64_t stride = kw_access_stride(w->access, c->column, NULL);
    int source_bytes = kw_bytes_of(view->element), bytes = kw_bytes_of(c->packed_type);
    for (int64_t column = 0; column < w->nest->extents[c->column].constant; column++) {
        uint64_t bits =
            bits_at(w->nest, c->right, w->elements + (source + column * stride) * source_bytes);
        bits ^= c->flips_right ? 0x80 : 0;
        int64_t panel = block + column / width * p->prepacked_panel;
        int64_t lane = panel + within / c->group * width + column % width;
        memcpy(packed + (lane * c->group + within % c->group) * bytes, &bits, bytes);
        if (kw_dot_flushes(c)) {
            uint16_t *faintest = (uint16_t *)packed + (panel + p->panel_lanes) * c->group;
            *faintest = KW_MAX(*faintest, kw_faintness(bits));
        }
    }
}

static int64_t blocks_along(const kw_nest *nest, const kw_product *p, int position) {
    int64_t extent = nest->extents[p->depths[position]].constant;
    return position < p->split ? extent : (extent - 1) / p->steps + 1;
}

/* In lanes. */
static int64_t block_size(const kw_product *p) {
    return p->panel_lanes + (kw_dot_flushes(&p->contraction) ? KW_LINE / 4 : 0);
}

kw_index kw_prepacked_block(kw_builder *b, const kw_nest *nest, const kw_product *p,
                            const kw_index *at) {
    kw_index block = kw_known(0);
    for (int i = 0; i <= p->split; i++)
        block = kw_add(b, kw_multiply(b, block, kw_known(blocks_along(nest, p, i))),
                       kw_divide(b, at[p->depths[i]], kw_known(i < p->split ? 1 : p->steps)));
    kw_index panel =
        kw_divide(b, at[p->contraction.column], kw_known(kw_panel_width(&p->contraction)));
    return kw_add(b, kw_multiply(b, panel, kw_known(p->prepacked_panel)),
                  kw_multiply(b, block, kw_known(block_size(p))));
}

static MlirValue add_global(MlirSymbolTable symbols, kw_builder *b, MlirType element, int64_t count,
                            const char *bytes) {
    MlirType tensor = mlirRankedTensorTypeGet(1, &count, element, (MlirAttribute){0});
    MlirType type = mlirMemRefTypeContiguousGet(element, 1, &count, (MlirAttribute){0});
    MlirOperation module = kw_enclosing(mlirBlockGetParentOperation(b->block), "builtin.module");
    kw_builder top = kw_build_at_end(kw_body(module), b->location);
    MlirOperation global = KW_BUILD(
        &top, "memref.global",
        .attributes = {
            {"sym_name", mlirStringAttrGet(b->context, kw_ref("kw.packed"))},
            {"sym_visibility", mlirStringAttrGet(b->context, kw_ref("private"))},
            {"type", mlirTypeAttrGet(type)},
            {"initial_value",
             mlirDenseElementsAttrRawBufferGet(tensor, count * kw_bytes_of(element), bytes)},
            {"constant", mlirUnitAttrGet(b->context)},
            {"alignment", mlirIntegerAttrGet(mlirIntegerTypeGet(b->context, 64), KW_LINE)}});
    MlirStringRef name = mlirStringAttrGetValue(mlirSymbolTableInsert(symbols, global));
    return KW_BUILD_VALUE(b, "memref.get_global", .results = {&type, 1},
                          .attributes = {{"name", mlirFlatSymbolRefAttrGet(b->context, name)}});
}

/* False unless the right factor is a constant, the same in every batch, that serves as nothing
 * else. */
static bool find_weights(weights *w) {
    const kw_nest *nest = w->nest;
    const kw_contraction *c = &w->product->contraction;
    kw_dims own = nest->reductions | KW_DIM(c->column);
    w->access = load_behind(nest, c, c->right);
    const kw_memref_view *view = w->access ? w->access->view : NULL;
    if (!view || !view->constant.ptr || !view->dense ||
        (kw_access_dims(w->access) & kw_nest_dims(nest) & ~own))
        return false;
    KW_EACH_DIM (dim, own)
        if (!kw_is_known(nest->extents[dim]))
            return false;
    bool elsewhere[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, nest->outputs[0].start, elsewhere);
    for (int i = 1; i < nest->output_count; i++)
        kw_nest_mark(nest, nest->outputs[i].value, elsewhere);

    /* Truths are stored as bits, and a resource may have been left out of the file. */
    MlirStringRef raw = kw_bridge_raw_elements(view->constant);
    w->elements = raw.data;
    return !elsewhere[c->right] &&
           (int64_t)raw.length ==
               mlirElementsAttrGetNumElements(view->constant) * kw_bytes_of(view->element);
}

/* The factor becomes a load that keeps its dimensions, but whose address is only the array's. */
static void replace_factor(kw_nest *nest, kw_contraction *c, const kw_access *packed) {
    kw_node *right = &nest->nodes.items[c->right];
    *right = (kw_node){KW_NODE_LOAD, right->type, right->dims, .access = packed};
    kw_nest_prune(nest);
    kw_find_factors(nest, c);
}

void kw_prepack_weights(kw_arena *arena, MlirSymbolTable symbols, kw_builder *b, kw_nest *nest,
                        kw_product *product) {
    kw_contraction *c = &product->contraction;
    weights w = {nest, product};
    if (!find_weights(&w))
        return;
    int64_t panel = block_size(product);
    for (int i = 0; i <= product->split; i++)
        panel *= blocks_along(nest, product, i);
    int64_t lanes = panel * ((nest->extents[c->column].constant - 1) / kw_panel_width(c) + 1);
    char *packed = calloc(lanes, kw_bytes_of(c->type));
    if (!packed)
        return;
    product->prepacked_panel = panel;
    for (int64_t step = (int64_t)kw_nest_volume(nest, nest->reductions); step-- > 0;)
        pack_step(&w, step, packed);
    kw_memref_view *view = kw_arena_alloc(arena, 1, sizeof *view);
    kw_view_describe(b, symbols, add_global(symbols, b, c->type, lanes, packed), view);
    free(packed);

    replace_factor(nest, c, kw_arena_copy(arena, &(kw_access){view}, 1, sizeof(kw_access)));
    product->may_skip_packing = false;
    product->scratch_bytes -= product->right_bytes;
    product->right_bytes = 0;
}
