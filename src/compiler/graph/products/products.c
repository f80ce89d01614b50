/* An operand that is made by widening or repeating something smaller is computed inside its
 * product. It is then never stored, and the product reads less memory. */
#include "compiler/graph/products/products.h"

#include "compiler/graph/products/attention.h"
#include "compiler/graph/products/expression.h"
#include "compiler/graph/runs.h"
#include "format/interpretation.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

enum { FEWEST_ELEMENTS = 512, CHEAP = 8 /* instructions */, LONGEST_CHAIN = 16 };

static double count_elements(MlirValue value) {
    MlirType type = mlirValueGetType(value);
    double count = 1;
    for (intptr_t i = 0; mlirTypeIsARankedTensor(type) && i < mlirShapedTypeGetRank(type); i++)
        count *= (double)kw_estimate_of(mlirShapedTypeIsDynamicDim(type, i)
                                            ? kw_dynamic()
                                            : kw_known(mlirShapedTypeGetDimSize(type, i)));
    return count;
}

/* The share of a tensor's own bits that computing it reads, at the least; or else 1. What is read
 * twice, as packed numbers are, counts twice. */
static double share_read(MlirValue tensor, int reach) {
    MlirOperation op = kw_definer(tensor);
    if (kw_filling_of(tensor).ptr)
        return 0;
    if (reach == 0 || !kw_is_transparent(op) || kw_element_cost(op) > CHEAP)
        return 1;
    if (kw_op_is(op, "tensor.expand_shape tensor.collapse_shape tensor.cast"))
        return share_read(kw_operand(op, 0), reach - 1);
    double bits = 0;
    for (intptr_t i = 0; i < kw_count_inputs(op); i++) {
        MlirValue input = kw_operand(op, i);
        bits += count_elements(input) * kw_element_bits(mlirValueGetType(input)) *
                KW_MIN(share_read(input, reach - 1), 1);
    }
    return bits / count_elements(tensor) / kw_element_bits(mlirValueGetType(tensor));
}

static bool is_expanded(MlirValue operand) {
    return count_elements(operand) >= FEWEST_ELEMENTS && !kw_filling_of(operand).ptr &&
           share_read(operand, LONGEST_CHAIN) <= 0.75;
}

typedef struct absorber {
    kw_loop_space space;
    int depth;
} absorber;

/* Scales and zero points add a little to what an operation reads. */
static int read_element(kw_loop_space *space, MlirValue tensor, const kw_position *at) {
    absorber *a = (absorber *)space;
    int computed = KW_NONE;
    MlirOperation op = kw_definer(tensor);
    if ((a->depth > 0 || is_expanded(tensor)) && a->depth < LONGEST_CHAIN &&
        kw_is_transparent(op) && kw_element_cost(op) <= CHEAP &&
        share_read(tensor, LONGEST_CHAIN - a->depth) < 1.25) {
        a->depth++;
        computed = kw_read_producer(space, tensor, at);
        a->depth--;
    }
    return computed != KW_NONE ? computed : kw_read_stored(space, tensor, at);
}

/* Whether an index is divided, as it is to find the scale of a group. */
static bool divides_indexes(MlirOperation op) {
    bool divides = false;
    for (intptr_t i = 0; i < kw_count_inputs(op); i++) {
        MlirAffineMap map = kw_indexing_map(op, i);
        for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++)
            divides |= mlirAffineExprIsAFloorDiv(mlirAffineMapGetResult(map, axis));
    }
    return divides;
}

/* Vectors run along the columns, which a reshape may have cut into runs as short as an image's
 * colors. Pairs are what packed numbers come in. */
static bool has_scattered_columns(const kw_loop_space *space, const kw_result_layout *to) {
    enum { FEWEST_COLUMNS = 8 };
    const kw_loop_list *columns = &to->at.axes[KW_MAX(to->rank, 1) - 1];
    int64_t run = columns->count > 1 ? space->loops[columns->items[columns->count - 1]].size : 0;
    return run > 2 && run < FEWEST_COLUMNS;
}

static void rewrite(kw_loop_space *space) {
    MlirOperation op = space->root;
    MlirValue result = mlirOperationGetResult(op, 0), start = kw_operand(op, kw_count_inputs(op));
    kw_expression sum = {KW_EXPRESSION_REDUCE, kw_lane_type(result), .operand_count = 1};
    do {
        kw_space_restart(space);
        kw_position loops = space->root_loops;
        sum.operands[0] = kw_read_term(space, result, &loops, &sum.name);
    } while (space->stale);
    kw_result_layout to = {.rank = kw_rank_of(result)};
    if (sum.operands[0] == KW_NONE || !kw_can_place_root(space))
        return;
    kw_operand_position(space, op, kw_count_inputs(op), &space->root_loops, &to.at);
    sum.reduced = kw_position_loops(&space->root_loops) & ~kw_position_loops(&to.at);
    MlirAttribute filling = kw_filling_of(start);
    if (filling.ptr && mlirTypeEqual(mlirAttributeGetType(filling), sum.type))
        sum.constant = filling;
    int number = kw_add_expression(space, sum);
    if (!sum.reduced || has_scattered_columns(space, &to) || !kw_can_write(space, number))
        return;
    kw_builder b = kw_build_before(op);
    kw_loop_list order = kw_flatten_position(&space->root_loops);
    MlirOperation whole = kw_write_expression(&b, space, number, &order, &to, start);
    kw_replace_placed(&b, space, result, mlirOperationGetResult(whole, 0), &to);
}

static void pack_constants(kw_unit *unit, MlirValue tensor, int reach) {
    MlirOperation op = kw_definer(tensor);
    if (reach == 0 || !kw_is_transparent(op)) {
        kw_pack_nibbles(unit, tensor);
        return;
    }
    for (intptr_t i = 0; i < kw_count_inputs(op); i++)
        pack_constants(unit, kw_operand(op, i), reach - 1);
}

/* Returns whether it may have left anything unused. */
static bool absorb_operands(kw_unit *unit, MlirOperation product) {
    bool gains = divides_indexes(product);
    for (intptr_t i = 0; i < kw_count_inputs(product); i++) {
        if (!is_expanded(kw_operand(product, i)))
            continue;
        gains = true;
        if (!kw_stops_at(unit, KW_INTERPRET_STAGE))
            pack_constants(unit, kw_operand(product, i), LONGEST_CHAIN / 2);
    }
    if (!gains)
        return false;
    absorber a = {0};
    if (kw_space_create(product, read_element, &a.space))
        rewrite(&a.space);
    kw_space_destroy(&a.space);
    return true;
}

static kw_op_list collect_products(MlirOperation module) {
    kw_op_list products = {0};
    KW_EACH_UNDER (op, module, "linalg.")
        if (!kw_attribute(*op, KW_OWN_RUN).ptr && kw_can_outline(module, *op) &&
            kw_is_pure_linalg(*op) && kw_sums_products(*op))
            kw_vec_push(&products, *op);
    return products;
}

/* What nothing uses would seem to need an attention's scores. */
kw_error *kw_gather_products(kw_unit *unit) {
    if (kw_contains(unit->module, "math.exp")) {
        kw_erase_unused(unit->module);
        int count = 0;
        KW_EACH_OF (product, collect_products(unit->module))
            count += kw_gather_attention(*product, count);
        kw_erase_unused(unit->module);
    }
    bool changed = false;
    KW_EACH_OF (product, collect_products(unit->module))
        changed |= absorb_operands(unit, *product);
    if (changed)
        kw_erase_unused(unit->module);
    return NULL;
}
