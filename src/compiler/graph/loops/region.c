#include "compiler/graph/loops/region.h"

#include "compiler/ir/require.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

enum {
    HOT_OPERATIONS = 60000, /* in a call; below this, compiling costs more than any call gains */
    LONG_OPERATIONS = 200,  /* in one pass through a loop, to repay the tests before it */

    DYNAMIC_LENGTH = 1500,
    WHILE_TRIPS = 16,
    MOST_OPERATIONS = 2000,
    LONGEST_CALLEE = 100,
    DEEPEST_REMAKE = 6,
};

#define ACCESSES "memref.load memref.store affine.load affine.store"
#define STRUCTURE                                                                                  \
    KW_COUNTED_LOOPS " scf.while scf.if affine.if scf.yield affine.yield scf.condition "           \
                     "scf.reduce scf.reduce.return scf.forall.in_parallel"
#define INDEXING                                                                                   \
    "affine.apply affine.min affine.max memref.dim memref.get_global index.add index.sub "         \
    "index.mul index.casts index.constant"

/* What tells more of a bound or a subscript than an argument would. */
#define REMADE                                                                                     \
    "arith.constant arith.addi arith.subi arith.muli arith.index_cast arith.extsi affine.apply "   \
    "index.constant"

int kw_op_cost(MlirOperation op) {
    return kw_op_is(op, "arith. math.") ? kw_node_cost(&(kw_node){KW_NODE_APPLY, .op = op}) : 0;
}

static bool read_constant_bound(MlirOperation loop, const char *name, int64_t *bound) {
    MlirAffineMap map = kw_map_attribute(loop, name);
    if (!mlirAffineMapIsSingleConstant(map))
        return false;
    *bound = mlirAffineMapGetSingleConstantResult(map);
    return true;
}

/* What a bound is at most, as that of a window that is clipped or skipped; else `unknown`. */
static double estimate_bound(MlirValue bound, double unknown, int depth) {
    MlirOperation op = kw_definer(bound);
    int64_t constant;
    if (kw_constant_int(bound, &constant))
        return KW_MIN((double)constant, unknown);
    if (!depth || !kw_op_is(op, "arith.select arith.minsi arith.minui arith.maxsi"))
        return unknown;
    intptr_t last = mlirOperationGetNumOperands(op) - 1;
    double x = estimate_bound(kw_operand(op, last - 1), unknown, depth - 1);
    double y = estimate_bound(kw_operand(op, last), unknown, depth - 1);
    return kw_op_is(op, "arith.minsi arith.minui") ? KW_MIN(x, y) : KW_MAX(x, y);
}

/* A loop with other than constant bounds is taken to make `unknown` rounds. */
static double estimate_trips(MlirOperation op, double unknown) {
    if (!kw_op_is(op, KW_COUNTED_LOOPS))
        return kw_op_is(op, "scf.while") ? WHILE_TRIPS : 1;
    int64_t lower, upper, step;
    if (kw_op_is(op, "affine.for") && read_constant_bound(op, "lowerBoundMap", &lower) &&
        read_constant_bound(op, "upperBoundMap", &upper))
        return ((double)upper - (double)lower) / (double)kw_int_attribute(op, "step");
    bool single = kw_op_is(op, "scf.for affine.for");
    intptr_t rank = single ? 1 : mlirBlockGetNumArguments(kw_body(op));
    double trips = 1;
    for (intptr_t i = 0; i < rank; i++) {
        bool known = kw_op_is(op, "scf.for scf.parallel") &&
                     kw_constant_int(kw_operand(op, i), &lower) &&
                     kw_constant_int(kw_operand(op, rank + i), &upper) &&
                     kw_constant_int(kw_operand(op, 2 * rank + i), &step) && step > 0;
        trips *= known ? ((double)upper - (double)lower) / (double)step
                 : kw_op_is(op, "scf.for")
                     ? estimate_bound(kw_operand(op, 1), unknown, DEEPEST_REMAKE)
                     : unknown;
    }
    return trips;
}

static double estimate_operations(MlirOperation op, double unknown) {
    double count = 0;
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            count += estimate_operations(inner, unknown);
    return KW_MAX(kw_op_cost(op), 1) + count * KW_MAX(estimate_trips(op, unknown), 0);
}

/* Loops over arrays of static size seldom run further than those reach. */
static double longest_axis(MlirOperation loop, int64_t dynamic_size) {
    int64_t longest = 1;
    KW_EACH_UNDER (op, loop, ACCESSES " func.call")
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++) {
            MlirType type = kw_operand_type(*op, i);
            for (intptr_t axis = 0; mlirTypeIsAMemRef(type) && axis < mlirShapedTypeGetRank(type);
                 axis++)
                longest = KW_MAX(longest, mlirShapedTypeIsDynamicDim(type, axis)
                                              ? dynamic_size
                                              : mlirShapedTypeGetDimSize(type, axis));
        }
    return (double)longest;
}

/* The largest size that a value tells of. */
static int64_t size_in(MlirValue value, bool given) {
    MlirType type = mlirValueGetType(value);
    int64_t size = 0;
    if (!kw_is_memref(type))
        return given                           ? (mlirTypeIsAFloat(type) ? 0 : KW_DYNAMIC_TRIPS)
               : kw_constant_int(value, &size) ? size
                                               : 0;
    if (!mlirShapedTypeHasStaticShape(type))
        return given ? KW_DYNAMIC_TRIPS : 0;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        size = KW_MAX(size, mlirShapedTypeGetDimSize(type, i));
    return size;
}

int64_t kw_guess_dynamic_size(const kw_unit *unit) {
    int64_t largest = 1;
    KW_EACH_UNDER (op, unit->module, "func.func arith.constant memref.alloc memref.get_global") {
        bool entry = kw_op_is(*op, "func.func") &&
                     kw_is_exported(unit, kw_string_attribute(*op, "sym_name"));
        KW_EACH_OF (value, kw_defined_values(*op)) {
            int64_t size = size_in(*value, entry);
            largest = KW_MAX(largest, size);
        }
    }
    return KW_MIN(largest, KW_DYNAMIC_TRIPS);
}

bool kw_is_hot_loop(MlirOperation loop, int64_t dynamic_size) {
    double unknown = longest_axis(loop, dynamic_size), count = estimate_operations(loop, unknown);
    if (count < LONG_OPERATIONS)
        return false;
    /* A single loop covers in one go what a nest does in rows. */
    if (unknown == KW_DYNAMIC_TRIPS && !kw_contains(loop, KW_COUNTED_LOOPS) &&
        !kw_enclosing(loop, KW_COUNTED_LOOPS).ptr)
        return estimate_operations(loop, DYNAMIC_LENGTH) >= HOT_OPERATIONS;
    for (MlirOperation op = loop; (op = kw_enclosing(op, "affine. scf.")).ptr;)
        count *= estimate_trips(op, unknown);
    return count >= HOT_OPERATIONS;
}

static bool is_plain_array(MlirType type) {
    if (!mlirTypeIsAMemRef(type) || kw_lacks_strides(type) ||
        mlirMemRefTypeGetMemorySpace(type).ptr || mlirShapedTypeGetRank(type) > KW_MAX_DIMS)
        return false;
    MlirType element = kw_element_of(type);
    return kw_is_scalar(element) && __builtin_popcount(kw_bits_of(element)) == 1 &&
           kw_bits_of(element) != 2 && kw_bits_of(element) != 4;
}

static bool is_no_scalar(MlirType type) {
    return !kw_is_scalar(type);
}

static bool is_unfit(MlirType type) {
    return !kw_is_scalar(type) && !is_plain_array(type);
}

static bool is_foreign(MlirOperation op) {
    int64_t axis;
    if (kw_op_is(op, "memref.dim") && !kw_constant_int(kw_operand(op, 1), &axis))
        return true;
    if (kw_op_is(op, ACCESSES " memref.dim memref.get_global"))
        return kw_any_operand(op, is_unfit) || kw_any_result(op, is_unfit);
    return !(kw_op_is(op, "arith. math. cf.assert " STRUCTURE " " INDEXING) ||
             kw_is_requirement(op)) ||
           kw_any_operand(op, is_no_scalar) || kw_any_result(op, is_no_scalar) ||
           kw_attribute(op, "unsignedCmp").ptr || kw_attribute(op, "loop_annotation").ptr;
}

/* Whether the region's copy of a call can be replaced with the body of the function. */
static bool calls_formula(MlirSymbolTable symbols, MlirOperation op) {
    MlirOperation callee =
        kw_op_is(op, "func.call") ? kw_named_by(symbols, op, "callee") : (MlirOperation){0};
    if (!kw_op_is(callee, "func.func") || !kw_body(callee).ptr ||
        mlirBlockGetNextInRegion(kw_body(callee)).ptr || kw_attribute(op, "no_inline").ptr ||
        kw_attribute(callee, "no_inline").ptr || kw_attribute(callee, "passthrough").ptr ||
        kw_any_operand(op, is_unfit) || kw_any_result(op, is_no_scalar))
        return false;
    size_t count = 0;
    KW_EACH_UNDER (inner, callee, NULL)
        if (++count > LONGEST_CALLEE || kw_op_is(*inner, "memref.get_global") ||
            (is_foreign(*inner) && !kw_op_is(*inner, "func.return")))
            return false;
    return true;
}

MlirOperation kw_find_foreign_op(MlirSymbolTable symbols, MlirOperation loop) {
    size_t count = 0;
    KW_EACH_UNDER (op, loop, NULL)
        if ((is_foreign(*op) && !calls_formula(symbols, *op)) || ++count > MOST_OPERATIONS)
            return *op;
    return is_foreign(loop) ? loop : (MlirOperation){0};
}

bool kw_is_speculable(MlirOperation op) {
    int64_t divisor;
    if (kw_op_is(op, KW_DIVISIONS))
        return kw_constant_int(kw_operand(op, 1), &divisor) && divisor != 0 && divisor != -1;
    return kw_op_is(op, "arith. math. memref.dim memref.get_global") && !is_foreign(op);
}

bool kw_keeps_order(const kw_unit *unit, MlirOperation step) {
    return !kw_op_is(step, "arith.") ||
           (mlirTypeIsAFloat(kw_result_type(step, 0)) && !unit->options->fast_math &&
            !kw_has_fastmath(step, "reassoc"));
}

void kw_allow_any_order(MlirBlock combiner) {
    MlirOperation step = mlirBlockGetFirstOperation(combiner);
    bool alone = mlirOperationGetNextInBlock(step).ptr == mlirBlockGetTerminator(combiner).ptr;
    if (alone && kw_op_is(step, "arith.addf arith.mulf") && !kw_has_fastmath(step, "reassoc"))
        kw_set_attribute(
            step, "fastmath",
            kw_parse_attribute(mlirOperationGetContext(step), "#arith.fastmath<reassoc>"));
}

bool kw_has_fastmath(MlirOperation op, const char *flag) {
    MlirAttribute flags = kw_attribute(op, "fastmath");
    if (!flags.ptr)
        return false;
    kw_text text = {0};
    mlirAttributePrint(flags, kw_append_ref, &text);
    bool has = strstr(kw_text_string(&text), flag) || strstr(kw_text_string(&text), "<fast>");
    kw_text_destroy(&text);
    return has;
}

bool kw_move_before(MlirValue value, MlirOperation op) {
    MlirOperation at = kw_ancestor_in(kw_owner(value), mlirOperationGetBlock(op));
    if (!at.ptr || mlirOperationIsBeforeInBlock(at, op))
        return true;
    MlirOperation source = kw_definer(value);
    if (!kw_is_speculable(source))
        return false;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(source); i++)
        if (!kw_move_before(kw_operand(source, i), op))
            return false;
    mlirOperationMoveBefore(source, op);
    return true;
}

static void rename_operands(MlirOperation op, const kw_map *clones) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue clone = {kw_map_get(clones, kw_operand(op, i).ptr)};
        if (clone.ptr)
            mlirOperationSetOperand(op, i, clone);
    }
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            rename_operands(inner, clones);
}

MlirOperation kw_clone_with(kw_builder *b, MlirOperation op, kw_map *clones) {
    MlirOperation clone = mlirOperationClone(op);
    rename_operands(clone, clones);
    kw_build_insert(b, clone);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        kw_map_put(clones, mlirOperationGetResult(op, i).ptr,
                   (void *)mlirOperationGetResult(clone, i).ptr);
    return clone;
}

static void import(kw_loop_region *region, MlirValue value, kw_map *clones, int depth) {
    if (kw_map_get(clones, value.ptr))
        return;
    MlirOperation op = kw_definer(value);
    MlirBlock body = kw_body(region->function);
    kw_builder b = kw_build_at_end(body, mlirOperationGetLocation(region->function));
    bool measures = kw_op_is(op, "memref.dim") && kw_map_get(clones, kw_operand(op, 0).ptr);
    if ((measures || kw_op_is(op, REMADE)) && !is_foreign(op) && depth < DEEPEST_REMAKE) {
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            import(region, kw_operand(op, i), clones, measures ? 0 : depth + 1);
        kw_clone_with(&b, op, clones);
        return;
    }
    kw_vec_push(&region->imports, value);
    kw_map_put(clones, value.ptr,
               (void *)mlirBlockAddArgument(body, mlirValueGetType(value), b.location).ptr);
}

static void import_operands(kw_loop_region *region, MlirOperation loop, MlirOperation op,
                            kw_map *clones, bool arrays) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (kw_is_memref(kw_operand_type(op, i)) == arrays &&
            !kw_is_inside(kw_operand(op, i), loop))
            import(region, kw_operand(op, i), clones, 0);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            import_operands(region, loop, inner, clones, arrays);
}

void kw_fill_region(kw_loop_region *region) {
    kw_map clones = {0};
    KW_EACH (loop, &region->sources) {
        KW_EACH_UNDER (global, *loop, "memref.get_global")
            mlirOperationMoveBefore(*global, *loop);
        import_operands(region, *loop, *loop, &clones, true);
    }
    KW_EACH (loop, &region->sources)
        import_operands(region, *loop, *loop, &clones, false);
    MlirOperation function = region->function;
    kw_builder b = kw_build_at_end(kw_body(function), mlirOperationGetLocation(function));
    KW_EACH (loop, &region->sources)
        kw_clone_with(&b, *loop, &clones);
    MlirType i1 = kw_int_type(&b, 1);
    KW_BUILD(&b, "func.return", KW_VALUES(kw_build_int(&b, i1, 0)));
    kw_map_destroy(&clones);

    size_t count = region->imports.count;
    MlirType *types = kw_arena_alloc(&region->unit->arena, count, sizeof *types);
    for (size_t i = 0; i < count; i++)
        types[i] = mlirValueGetType(region->imports.items[i]);
    kw_set_attribute(function, "function_type",
                     mlirTypeAttrGet(mlirFunctionTypeGet(b.context, count, types, 1, &i1)));
}

void kw_enter_region(const kw_loop_region *region) {
    kw_builder b = kw_build_after(region->sources.items[region->sources.count - 1]);
    b.location = mlirOperationGetLocation(region->function);
    MlirStringRef name = mlirStringAttrGetValue(kw_attribute(region->function, "sym_name"));
    MlirValue done = KW_BUILD_VALUE(&b, "func.call", {region->imports.items, region->imports.count},
                                    KW_TYPES(kw_int_type(&b, 1)),
                                    {{"callee", mlirFlatSymbolRefAttrGet(b.context, name)}});
    int64_t always;
    if (kw_constant_int(kw_operand(mlirBlockGetTerminator(kw_body(region->function)), 0),
                        &always) &&
        always) {
        KW_EACH (loop, &region->sources)
            mlirOperationDestroy(*loop);
        return;
    }
    kw_scope otherwise = kw_open_if(&b, kw_not(&b, kw_when(done)));
    KW_EACH (loop, &region->sources) {
        mlirOperationRemoveFromParent(*loop);
        kw_build_insert(&b, *loop);
    }
    kw_close(&b, &otherwise);
}
