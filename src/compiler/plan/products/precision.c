/* With `--precision bf16`, a GEMM's operands are rounded as they are packed. */
#include "compiler/plan/gemm.h"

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

void kw_round_operands(kw_builder *b, const kw_machine *machine, kw_nest *nest) {
    if (!kw_gains_from_bf16(machine, nest) || nest->nodes.count + 4 > KW_MAX_NODES)
        return;
    /* LLVM's own truncation is the CPU's instruction, which takes subnormals for zero. */
    MlirType f32 = nest->contraction.type;
    MlirValue narrow = kw_convert(b, "llvm.fptrunc", mlirBF16TypeGet(b->context), kw_zeros(b, f32));
    MlirValue wide = kw_convert(b, "arith.extf", f32, narrow);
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
