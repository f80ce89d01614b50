/* A matvec's matrix of f32, if it is a constant, is stored once in the form that streams best: with
 * its rows along the reduction, and as bf16 where the precision allows. */
#include "compiler/plan/products/matvec.h"

#include "compiler/graph/generic.h"
#include "compiler/plan/gemm.h"
#include "compiler/weights/once.h"

#include <mlir-c/AffineExpr.h>

enum { SMALLEST_MATRIX = 64 << 10 /* elements */ };

/* The node that loads it, or KW_NONE. It has one axis for the reduction, and one for the rows. */
static int find_matrix(const kw_nest_run *run, const kw_nest *nest) {
    int term = kw_nest_term(nest, nest->outputs[0].value, "arith.addf");
    if (nest->output_count != 1 || !nest->outputs[0].combiner || nest->parts || term == KW_NONE ||
        !kw_op_is(nest->nodes.items[term].op, "arith.mulf") ||
        __builtin_popcount(nest->reductions) != 1)
        return KW_NONE;
    for (int side = 0; side < 2; side++) {
        int number = nest->nodes.items[term].operands[side];
        const kw_node *node = &nest->nodes.items[number];
        const kw_access *load = node->access;
        if (load && load->view->rank == 2 && mlirTypeIsAF32(node->type) &&
            load->subscripts[0].whole != KW_NONE && load->subscripts[1].whole != KW_NONE &&
            __builtin_popcount(node->dims & nest->reductions) == 1 &&
            __builtin_popcount(node->dims & kw_nest_dims(nest)) == 2 &&
            kw_nest_is_static(nest, node->dims) &&
            kw_nest_volume(nest, node->dims) >= SMALLEST_MATRIX &&
            kw_is_constant_memref(run->symbols, load->view->memref))
            return number;
    }
    return KW_NONE;
}

static MlirValue store_once(const kw_nest_run *run, const kw_memref_view *view, int k_axis,
                            MlirType element) {
    const kw_axis *rows = &view->axes[1 - k_axis], *columns = &view->axes[k_axis];
    MlirContext context = run->site->context;
    kw_once once =
        kw_once_begin(run->symbols, run->site,
                      mlirMemRefTypeContiguousGet(
                          element, 2, (int64_t[]){rows->size.constant, columns->size.constant},
                          (MlirAttribute){0}));
    MlirAffineExpr subscripts[KW_MAX_DIMS];
    for (int i = 0; i < kw_rank_of(view->memref); i++)
        subscripts[i] = i == rows->position || i == columns->position
                            ? mlirAffineDimExprGet(context, i == columns->position)
                            : mlirAffineConstantExprGet(context, 0);
    MlirAffineMap maps[] = {mlirAffineMapGet(context, 2, 0, kw_rank_of(view->memref), subscripts),
                            mlirAffineMapMultiDimIdentityGet(context, 2)};
    MlirValue source = kw_once_input(&once, view->memref);
    kw_builder in =
        kw_build_in_generic(kw_build_generic(&once.b, KW_VALUES(source, once.result), maps, 1));
    MlirValue x = mlirBlockGetArgument(in.block, 0);
    if (mlirTypeIsABF16(element)) /* LLVM would round with a call */
        x = kw_round_to_bf16(&in, x, kw_build_compare(&in, "uno", x, x));
    KW_BUILD(&in, "linalg.yield", KW_VALUES(x));
    return kw_once_end(&once);
}

void kw_prepack_matrix(const kw_nest_run *run, const kw_machine *machine, kw_nest *nest) {
    int number = kw_is_gemm(nest, machine->narrow_bytes) ? KW_NONE : find_matrix(run, nest);
    if (number == KW_NONE || nest->nodes.count == KW_MAX_NODES)
        return;
    kw_builder *b = run->site;
    const kw_access *old = nest->nodes.items[number].access;
    int k_axis = (nest->reductions & KW_DIM(old->subscripts[1].whole)) != 0;
    bool rounds = machine->allows_bf16 && kw_find_dot(machine, KW_AS_BF16, KW_AS_BF16, true);
    if (kw_nest_volume(nest, nest->reductions) < KW_SHORTEST_PLAIN_ROW ||
        (!rounds && (k_axis == 1 || !machine->outgrows_caches)))
        return;
    MlirType wide = old->view->element, element = rounds ? mlirBF16TypeGet(b->context) : wide;
    kw_memref_view *view = kw_arena_alloc(&run->unit->arena, 1, sizeof *view);
    kw_view_describe(b, run->symbols, store_once(run, old->view, k_axis, element), view);
    kw_access stored = {view, {old->subscripts[1 - k_axis], old->subscripts[k_axis]}};
    kw_node load = nest->nodes.items[number];
    load.type = element;
    load.access = kw_arena_copy(&run->unit->arena, &stored, 1, sizeof stored);
    if (rounds) {
        kw_nest_prepend(nest, load);
        MlirValue widened = kw_convert(b, "arith.extf", wide, kw_zeros(b, element));
        nest->nodes.items[number + 1] = (kw_node){KW_NODE_APPLY, wide, load.dims,
                                                  .op = kw_definer(widened), .operand_count = 1};
    } else {
        nest->nodes.items[number] = load;
    }
    kw_match(nest);
}
