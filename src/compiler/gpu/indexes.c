/* Sums, products and bitwise operations have the right low bits at any width, and an address needs
 * no more. Whatever else takes an index needs its range to fit. */
#include "compiler/gpu/indexes.h"

#include "compiler/gpu/terms.h"
#include "compiler/ir/map.h"
#include "format/offload.h"

#include <math.h>

#define WIDE "kw.wide"

typedef struct range {
    double low, high;
} range;

static const range anything = {-0x1p63, 0x1p63}, signed_word = {INT32_MIN, INT32_MAX},
                   unsigned_word = {0, UINT32_MAX}, extent = {0, INT32_MAX};

typedef struct analysis {
    MlirOperation root;
    const int64_t *threads;
    kw_arena arena;
    kw_map ranges;
} analysis;

static range range_of(analysis *a, MlirValue value);

static bool within(range inner, range outer) {
    return inner.low >= outer.low && inner.high <= outer.high;
}

static range hull(range x, range y) {
    return (range){fmin(x.low, y.low), fmax(x.high, y.high)};
}

static range scaled(range x, double factor) {
    return (range){fmin(x.low * factor, x.high * factor), fmax(x.low * factor, x.high * factor)};
}

static bool is_argument(const analysis *a, MlirValue value) {
    MlirOperation at = kw_owner(value);
    if (at.ptr == a->root.ptr)
        return kw_op_is(at, "gpu.func");
    return !kw_ancestor_in(at, kw_body(a->root)).ptr;
}

/* An argument that only bounds something is taken to fit. The launch checks that it does. */
static range range_of_bound(analysis *a, MlirValue value) {
    range r = range_of(a, value);
    return is_argument(a, value) && !within(r, signed_word) ? signed_word : r;
}

static range range_of_induction(analysis *a, MlirValue value) {
    MlirOperation loop = kw_owner(value);
    intptr_t number = mlirBlockArgumentGetArgNumber(value);
    intptr_t rank = kw_op_is(loop, "scf.parallel") ? mlirBlockGetNumArguments(kw_body(loop))
                                                   : kw_op_is(loop, "scf.for");
    if (number >= rank || kw_attribute(loop, "unsignedCmp").ptr)
        return anything;
    double low = range_of_bound(a, kw_operand(loop, number)).low;
    return (range){low, fmax(low, range_of_bound(a, kw_operand(loop, rank + number)).high - 1)};
}

/* Every loop of a linalg operation runs along some axis of an operand. */
static range range_of_position(MlirOperation linalg) {
    double longest = 1;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(linalg); i++) {
        MlirType type = kw_operand_type(linalg, i);
        for (intptr_t j = 0; kw_is_memref(type) && j < mlirShapedTypeGetRank(type); j++)
            longest = fmax(longest, mlirShapedTypeIsDynamicDim(type, j)
                                        ? extent.high
                                        : (double)mlirShapedTypeGetDimSize(type, j));
    }
    return (range){0, longest - 1};
}

static range range_in_grid(const analysis *a, MlirOperation op) {
    if (!kw_op_is(op, "gpu.thread_id gpu.block_dim gpu.block_id gpu.grid_dim gpu.global_id"))
        return (range){0, UINT16_MAX};
    size_t axis = kw_axis_of(op);
    double threads = (double)a->threads[axis];
    MlirAttribute grid = kw_attribute(a->root, "known_grid_size");
    double groups = grid.ptr ? mlirDenseI32ArrayGetElement(grid, axis)
                             : floor(KW_MOST_THREADS_ALONG_AXIS / fmax(threads, 1));
    double count = kw_op_is(op, "gpu.global_id")               ? KW_MOST_THREADS_ALONG_AXIS
                   : kw_op_is(op, "gpu.block_id gpu.grid_dim") ? groups
                   : threads                                   ? threads
                                                               : UINT16_MAX;
    return (range){0, count - !kw_op_is(op, "gpu.block_dim gpu.grid_dim")};
}

static bool counts_threads(MlirOperation groups, MlirOperation threads) {
    return kw_op_is(groups, "gpu.block_id gpu.grid_dim") && kw_op_is(threads, "gpu.block_dim") &&
           kw_axis_of(groups) == kw_axis_of(threads);
}

static range range_of_arithmetic(analysis *a, MlirOperation op) {
    intptr_t count = mlirOperationGetNumOperands(op);
    MlirValue left = kw_operand(op, count - 2), right = kw_operand(op, count - 1);
    range x = range_of(a, left), y = range_of(a, right);
    if (kw_op_is(op, "arith.addi"))
        return (range){x.low + y.low, x.high + y.high};
    if (kw_op_is(op, "arith.subi"))
        return (range){x.low - y.high, x.high - y.low};
    if (kw_op_is(op, "arith.muli")) {
        range product = hull(scaled(x, y.low), scaled(x, y.high));
        if (counts_threads(kw_definer(left), kw_definer(right)) ||
            counts_threads(kw_definer(right), kw_definer(left)))
            product.high = fmin(product.high, KW_MOST_THREADS_ALONG_AXIS);
        return product;
    }
    if (kw_op_is(op, "arith.shli") && within(y, (range){0, 63}))
        return hull(x, scaled(x, exp2(y.high)));
    if (kw_op_is(op, "arith.select arith.minsi arith.maxsi arith.minui arith.maxui"))
        return hull(x, y);
    if (kw_op_is(op, "arith.andi arith.remui") && y.low >= 0)
        return (range){0, y.high};
    if (x.low >= 0 && y.low >= 0 && kw_op_is(op, "arith.ori arith.xori"))
        return (range){0, x.high + y.high};
    if (kw_op_is(op, "arith.remsi") && y.low >= 0)
        return (range){x.low < 0 ? -y.high : 0, y.high};
    if (y.low >= 0 && (kw_op_is(op, "arith.divsi arith.floordivsi arith.ceildivsi arith.shrsi") ||
                       (x.low >= 0 && kw_op_is(op, "arith.divui arith.ceildivui arith.shrui")))) {
        double least = kw_op_is(op, "arith.shrsi arith.shrui") ? exp2(y.low) : fmax(y.low, 1);
        return (range){fmin(floor(x.low / least), 0), fmax(ceil(x.high / least), 0)};
    }
    return anything;
}

static range derive_range(analysis *a, MlirValue value) {
    MlirOperation op = kw_definer(value);
    int64_t number;
    if (kw_constant_int(value, &number))
        return (range){(double)number, (double)number};
    if (kw_op_is(op, "memref.dim"))
        return extent;
    if (is_argument(a, value))
        return anything;
    if (!op.ptr)
        return range_of_induction(a, value);
    if (kw_op_is(op, "linalg.index"))
        return range_of_position(mlirOperationGetParentOperation(op));
    if (kw_op_is(op, "gpu.") && a->threads)
        return range_in_grid(a, op);
    if (kw_op_is(op, "arith.index_cast arith.index_castui")) {
        double size = ldexp(1, kw_bits_of(kw_element_of(kw_operand_type(op, 0))));
        return kw_op_is(op, "arith.index_cast") ? (range){-size / 2, size / 2 - 1}
                                                : (range){0, size - 1};
    }
    return kw_op_is(op, "arith.") && mlirOperationGetNumOperands(op) >= 2
               ? range_of_arithmetic(a, op)
               : anything;
}

static range range_of(analysis *a, MlirValue value) {
    const range *known = kw_map_get(&a->ranges, value.ptr);
    if (known)
        return *known;
    range r = derive_range(a, value);
    if (!within(r, anything))
        r = anything;
    kw_map_put(&a->ranges, value.ptr, kw_arena_copy(&a->arena, &r, 1, sizeof r));
    return r;
}

static bool is_index(MlirType type) {
    return !kw_is_memref(type) && mlirTypeIsAIndex(kw_element_of(type));
}

static bool operands_within(analysis *a, MlirOperation op, range bounds) {
    bool only_bounds = kw_op_is(op, "arith.cmpi scf.for");
    intptr_t count = kw_op_is(op, "scf.for") ? 3 : mlirOperationGetNumOperands(op);
    for (intptr_t i = 0; i < count; i++)
        if (is_index(kw_operand_type(op, i)) &&
            !within((only_bounds ? range_of_bound : range_of)(a, kw_operand(op, i)), bounds))
            return false;
    return true;
}

static bool compares_signed(MlirOperation op) {
    int64_t predicate = kw_int_attribute(op, "predicate");
    return predicate >= KW_SLT && predicate <= KW_SGE;
}

static bool fits(analysis *a, MlirOperation op) {
    if (kw_op_is(op, "arith.addi arith.subi arith.muli arith.andi arith.ori arith.xori") ||
        kw_op_is(op, "arith.select") ||
        !kw_op_is(op, "arith. math. scf.for scf.index_switch vector.reduction") ||
        !mlirOperationGetNumOperands(op) || !is_index(kw_operand_type(op, 0)))
        return true;
    if (kw_op_is(op, "arith.shli arith.shrsi arith.shrui") &&
        !within(range_of(a, kw_operand(op, 1)), (range){0, 31}))
        return false;
    if (kw_op_is(op, "arith.shli") || (kw_op_is(op, "arith.index_cast arith.index_castui") &&
                                       kw_bits_of(kw_element_of(kw_result_type(op, 0))) <= 32))
        return true;
    if (kw_op_is(op, "arith.divui arith.remui arith.ceildivui arith.shrui arith.index_castui"))
        return operands_within(a, op, unsigned_word);
    if (kw_op_is(op, "arith.cmpi") && !compares_signed(op) && operands_within(a, op, unsigned_word))
        return true;
    /* Extending the sign keeps both orders. */
    return !kw_op_is(op, "math. arith.mulsi_extended arith.mului_extended arith.addui_extended") &&
           operands_within(a, op, signed_word);
}

void kw_mark_wide_indexes(MlirOperation root, const int64_t threads[3]) {
    analysis a = {root, threads};
    KW_EACH_UNDER (op, root, NULL)
        if (!fits(&a, *op))
            kw_set_attribute(*op, WIDE, mlirUnitAttrGet(mlirOperationGetContext(root)));
    kw_map_destroy(&a.ranges);
    kw_arena_destroy(&a.arena);
}

bool kw_is_marked_wide(MlirOperation op) {
    return kw_attribute(op, WIDE).ptr;
}

bool kw_needs_wide_indexes(MlirOperation function) {
    bool wide = false;
    KW_EACH_UNDER (op, function, NULL) {
        wide |= mlirOperationRemoveAttributeByName(*op, kw_ref(WIDE));
        int64_t number;
        if (kw_op_is(*op, "memref.store memref.atomic_rmw vector.store vector.transfer_write"))
            wide |= is_index(kw_operand_type(*op, 0));
        else if (kw_op_is(*op, "arith.constant") && is_index(kw_result_type(*op, 0)))
            wide |= !kw_constant_int(mlirOperationGetResult(*op, 0), &number) ||
                    number != (int32_t)number;
    }
    return wide;
}

static void lower_comparison(MlirOperation op) {
#define NAME_OF(ours, mlirs) #mlirs,
    static const char *const predicates[] = {KW_CMPI_PREDICATES(NAME_OF)};
    kw_builder b = kw_build_before(op);
    const char *const *name = predicates;
    while (!mlirAttributeEqual(kw_attribute(op, "pred"),
                               kw_parse_attribute(b.context, "#index<cmp_predicate %s>", *name)))
        name++;
    kw_replace(op, KW_VALUES(kw_build_compare(&b, *name, kw_operand(op, 0), kw_operand(op, 1))));
}

void kw_lower_index_dialect(MlirOperation root) {
    static const char *const spellings[][2] = {
        {"index.add", "arith.addi"},
        {"index.sub", "arith.subi"},
        {"index.mul", "arith.muli"},
        {"index.divs", "arith.divsi"},
        {"index.divu", "arith.divui"},
        {"index.rems", "arith.remsi"},
        {"index.remu", "arith.remui"},
        {"index.ceildivs", "arith.ceildivsi"},
        {"index.ceildivu", "arith.ceildivui"},
        {"index.floordivs", "arith.floordivsi"},
        {"index.mins", "arith.minsi"},
        {"index.minu", "arith.minui"},
        {"index.maxs", "arith.maxsi"},
        {"index.maxu", "arith.maxui"},
        {"index.shl", "arith.shli"},
        {"index.shrs", "arith.shrsi"},
        {"index.shru", "arith.shrui"},
        {"index.and", "arith.andi"},
        {"index.or", "arith.ori"},
        {"index.xor", "arith.xori"},
        {"index.casts", "arith.index_cast"},
        {"index.castu", "arith.index_castui"},
        {"index.constant", "arith.constant"},
        {"index.bool.constant", "arith.constant"},
    };
    KW_EACH_UNDER (op, root, "index.") {
        size_t row = 0;
        while (row < KW_COUNT(spellings) && !kw_op_is(*op, spellings[row][0]))
            row++;
        MlirValue operands[2];
        intptr_t count = mlirOperationGetNumOperands(*op);
        for (intptr_t i = 0; i < count; i++)
            operands[i] = kw_operand(*op, i);
        kw_builder b = kw_build_before(*op);
        MlirAttribute value = kw_attribute(*op, "value");
        if (row < KW_COUNT(spellings))
            kw_replace(*op, KW_VALUES(KW_BUILD_VALUE(
                                &b, spellings[row][1], .operands = {operands, count},
                                .results = KW_TYPES(kw_result_type(*op, 0)),
                                .attributes = {{value.ptr ? "value" : NULL, value}})));
        else if (kw_op_is(*op, "index.cmp"))
            lower_comparison(*op);
        else if (kw_op_is(*op, "index.sizeof"))
            kw_replace(*op, KW_VALUES(kw_build_index(&b, 64)));
    }
}
