/* With `--precision bf16`, a GEMM's operands are rounded as they are packed. An image, whose pixels
 * each serve several windows, is rounded beforehand and then read in place. */
#include "compiler/plan/cpu.h"

/* Puts a node before the one numbered `place`, and gives it that number. */
static void insert_node(kw_nest *nest, int place, kw_node node) {
    KW_EACH (other, &nest->nodes)
        for (int i = 0; i < other->operand_count; i++)
            other->operands[i] += other->operands[i] >= place;
    for (kw_output *output = nest->outputs; output < nest->outputs + nest->output_count; output++) {
        output->value += output->value >= place;
        output->start += output->start >= place;
    }
    kw_vec_push(&nest->nodes, node);
    memmove(nest->nodes.items + place + 1, nest->nodes.items + place,
            (nest->nodes.count - 1 - place) * sizeof node);
    nest->nodes.items[place] = node;
}

/* Sends one of the product's operands through an operation like that which gave `result`. */
static void convert_operand(kw_nest *nest, int side, MlirValue result) {
    int product = kw_nest_term(nest, nest->outputs[0].value, "arith.addf");
    int operand = nest->nodes.items[product].operands[side];
    insert_node(nest, product,
                (kw_node){KW_NODE_APPLY, mlirValueGetType(result), nest->nodes.items[operand].dims,
                          .op = kw_definer(result), .operand_count = 1, .operands = {operand}});
    nest->nodes.items[product + 1].operands[side] = product;
}

/* An operation for nodes to refer to. */
static MlirValue some_rounding(kw_builder *b, const char *name) {
    return kw_convert(b, name, mlirBF16TypeGet(b->context),
                      kw_zeros(b, mlirF32TypeGet(b->context)));
}

static bool repays_rounded_copy(const kw_machine *machine, const kw_nest *nest) {
    if (!kw_gains_from_bf16(machine, nest) || nest->output_count != 1 ||
        nest->nodes.count == KW_MAX_NODES ||
        kw_find_dot(machine, KW_AS_BF16, KW_AS_BF16, true)->form == KW_DOT_AMX)
        return false;
    const kw_node *image = &nest->nodes.items[nest->contraction.lhs];
    if (!image->access || !kw_lies_in_pairs(nest, image->access))
        return false;
    double size = 1;
    for (int axis = 0; axis < image->access->view->rank; axis++)
        size *= (double)kw_estimate_of(image->access->view->axes[axis].size);
    return kw_nest_volume(nest, image->dims) >= 1.5 * size;
}

kw_nest *kw_round_image(kw_arena *arena, const kw_machine *machine, kw_builder *b, kw_nest *nest) {
    if (!repays_rounded_copy(machine, nest))
        return NULL;
    kw_node *image = &nest->nodes.items[nest->contraction.lhs];
    const kw_memref_view *view = image->access->view;
    kw_nest *copy = kw_arena_alloc(arena, 1, sizeof *copy);
    copy->location = nest->location;
    int order[KW_MAX_DIMS];
    KW_EACH_DIM (dim, KW_ALL_DIMS) {
        copy->extents[dim] = dim < view->rank ? view->axes[dim].size : kw_known(1);
        order[dim] = dim;
    }
    /* LLVM would move its own truncation into the test for padding, and then do it by lanes. */
    MlirValue narrow = some_rounding(b, "arith.truncf");
    const kw_access *to =
        kw_nest_allocate(arena, b, copy, mlirValueGetType(narrow), order, view->rank);
    kw_access *from = kw_arena_copy(arena, to, 1, sizeof *to);
    from->view = view;
    int element = kw_nest_add_load(copy, from);
    int rounded = kw_nest_add(
        copy, (kw_node){KW_NODE_APPLY, to->view->element, copy->nodes.items[element].dims,
                        .op = kw_definer(narrow), .operand_count = 1, .operands = {element}});
    copy->outputs[copy->output_count++] = (kw_output){to, rounded, KW_NONE};

    kw_access *windows = kw_arena_copy(arena, image->access, 1, sizeof *windows);
    windows->view = to->view;
    image->access = windows;
    image->type = to->view->element;
    int product = kw_nest_term(nest, nest->outputs[0].value, "arith.addf");
    convert_operand(nest, nest->nodes.items[product].operands[1] == nest->contraction.lhs,
                    kw_convert(b, "arith.extf", nest->contraction.type, narrow));
    return copy;
}

void kw_round_operands(kw_builder *b, const kw_machine *machine, kw_nest *nest) {
    if (!kw_gains_from_bf16(machine, nest) || nest->nodes.count + 4 > KW_MAX_NODES)
        return;
    /* LLVM's own truncation is the CPU's instruction, which takes subnormals for zero. */
    MlirValue narrow = some_rounding(b, "llvm.fptrunc");
    MlirValue wide = kw_convert(b, "arith.extf", nest->contraction.type, narrow);
    for (int side = 0; side < 2; side++) {
        const kw_node *nodes = nest->nodes.items;
        int product = kw_nest_term(nest, nest->outputs[0].value, "arith.addf");
        const kw_node *operand = &nodes[nodes[product].operands[side]];
        if (kw_op_is(operand->op, "arith.extf") &&
            mlirTypeIsABF16(nodes[operand->operands[0]].type))
            continue;
        convert_operand(nest, side, narrow);
        convert_operand(nest, side, wide);
    }
    kw_match(nest);
}
