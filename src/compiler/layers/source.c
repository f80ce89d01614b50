#include "compiler/layers/source.h"

#include "compiler/ir/index.h"
#include "compiler/layers/layers.h"
#include "compiler/shapes/sizes.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

#define MOVES "tensor.pad tensor.concat tensor.insert_slice"
#define CONVERSIONS                                                                                \
    "arith.constant arith.extf arith.truncf arith.extsi arith.extui arith.trunci arith.sitofp "    \
    "arith.uitofp arith.fptosi arith.fptoui arith.index_cast arith.index_castui arith.bitcast"

enum { MOST_NAMED = 3, DEEPEST_WEIGHT = 4 };

static const kw_size_formula unknown_size = {-1};

static kw_size_formula formula_of(kw_monomial size) {
    kw_size_formula formula = {(double)size.factor, size.degree};
    for (int i = 0; i < size.degree; i++) {
        const kw_unknown *factor = size.unknowns[i];
        if (factor->axis < 0 || kw_definer(factor->value).ptr ||
            !kw_op_is(kw_owner(factor->value), "func.func"))
            return unknown_size;
        formula.sizes[i].argument = mlirBlockArgumentGetArgNumber(factor->value);
        formula.sizes[i].axis = factor->axis;
    }
    return formula;
}

/* The operands that are read come first, and then one that is written, or else the result. */
static kw_value_list arrays_of(MlirOperation op) {
    intptr_t inputs = mlirOperationGetNumOperands(op);
    bool structured = kw_op_is(op, "linalg.");
    if (structured)
        inputs = kw_attribute(op, "operandSegmentSizes").ptr ? kw_segment_size(op, 0)
                 : kw_op_is(op, "linalg.reduce")             ? inputs / 2
                                                             : inputs - 1;
    else if (!kw_op_is(op, "tensor.concat"))
        inputs = 1;
    kw_value_list arrays = {0};
    for (intptr_t i = 0; i <= inputs; i++) {
        MlirValue array =
            i < inputs || structured ? kw_operand(op, i) : mlirOperationGetResult(op, 0);
        if (i == inputs || (mlirTypeIsAShaped(mlirValueGetType(array)) && kw_rank_of(array) > 0))
            kw_vec_push(&arrays, array);
    }
    return arrays;
}

static void describe_shapes(kw_sizes *s, const kw_value_list *arrays, kw_layer_record *record) {
    kw_text text = {0};
    KW_VEC(kw_size_formula) sizes = {0};
    KW_EACH (array, arrays) {
        bool is_last = array == arrays->items + arrays->count - 1;
        kw_text_put(&text, !text.size ? "" : is_last ? " -> " : ", ");
        kw_text_put(&text, kw_rank_of(*array) ? "" : "1");
        for (intptr_t axis = 0; axis < kw_rank_of(*array); axis++) {
            kw_text_put(&text, axis ? "x#" : "#");
            kw_vec_push(&sizes, formula_of(kw_size_of(s, *array, axis)));
        }
    }
    kw_arena *arena = &s->unit->arena;
    record->shapes = kw_arena_string(arena, kw_text_span(&text));
    record->sizes = (kw_size_formulas){
        kw_arena_copy(arena, sizes.items, sizes.count, sizeof *sizes.items), sizes.count};
    kw_text_destroy(&text);
    kw_vec_destroy(&sizes);
}

static kw_monomial length_of(kw_sizes *s, MlirOperation op, intptr_t loop) {
    MlirAffineExpr index = mlirAffineDimExprGet(s->unit->context, loop);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirAffineMap map = kw_indexing_map(op, i);
        for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++)
            if (mlirAffineExprEqual(mlirAffineMapGetResult(map, axis), index))
                return kw_size_of(s, kw_operand(op, i), axis);
    }
    return kw_monomial_of(1);
}

static bool is_arithmetic(MlirOperation op) {
    return kw_op_is(op, "arith. math. complex.") && !kw_op_is(op, CONVERSIONS) &&
           mlirOperationGetNumOperands(op) &&
           !mlirTypeIsAIndex(kw_operand_type(op, mlirOperationGetNumOperands(op) - 1));
}

/* An operation that only moves data has a point for each element of its first operand. */
static void count_work(kw_sizes *s, MlirOperation op, kw_source_operation *own) {
    MlirAffineMap map = kw_indexing_map(op, 0);
    intptr_t loops = map.ptr ? mlirAffineMapGetNumDims(map) : kw_rank_of(kw_operand(op, 0));
    kw_monomial points = kw_monomial_of(1);
    bool fits = true;
    own->points = 1;
    for (intptr_t loop = 0; loop < loops; loop++) {
        kw_monomial length =
            map.ptr ? length_of(s, op, loop) : kw_size_of(s, kw_operand(op, 0), loop);
        fits &= kw_monomial_multiply(points, length, &points);
        own->points *= (double)length.factor * (length.degree ? kw_estimate_of(kw_dynamic()) : 1);
    }
    int each = 0;
    if (map.ptr)
        KW_EACH_OP (inner, kw_body(op))
            each += is_arithmetic(inner);
    kw_size_formula flops = !each ? (kw_size_formula){0} : fits ? formula_of(points) : unknown_size;
    flops.factor *= each;
    own->flops = own->points * each;
    own->record.flops =
        (kw_size_formulas){kw_arena_copy(&s->unit->arena, &flops, 1, sizeof flops), 1};
}

static const char *short_name(MlirOperation op) {
    return strchr(kw_op_name(op), '.') + 1;
}

static const char *name_of(kw_arena *arena, MlirOperation op) {
    if (!kw_op_is(op, "linalg.generic linalg.map linalg.reduce"))
        return short_name(op);
    if (kw_contains(op, "tensor.extract memref.load"))
        return "gather";
    const char *name = NULL;
    int named = 0;
    KW_EACH_OP (inner, kw_body(op))
        if (is_arithmetic(inner) && named++ < MOST_NAMED)
            name = name ? kw_arena_format(arena, "%s, %s", name, short_name(inner))
                        : short_name(inner);
    MlirAffineMap output = kw_indexing_map(op, mlirOperationGetNumOperands(op) - 1);
    if (name && !mlirAffineMapIsPermutation(output))
        return kw_arena_format(arena, "reduce %s", name);
    return name ? name : "copy";
}

/* The constant that a tensor is, or is a transpose, broadcast or reshape of; or null. */
static MlirAttribute weight_behind(MlirValue tensor) {
    MlirOperation op = kw_definer(tensor);
    for (int i = 0; i < DEEPEST_WEIGHT && kw_op_is(op, "linalg. tensor.") &&
                    mlirOperationGetNumOperands(op) - kw_op_is(op, "linalg.") == 1;
         i++)
        op = kw_definer(kw_operand(op, 0));
    MlirAttribute value =
        kw_op_is(op, "arith.constant") ? kw_attribute(op, "value") : (MlirAttribute){0};
    return value.ptr && mlirAttributeIsADenseResourceElements(value) ? value : (MlirAttribute){0};
}

/* The C interface gives a resource's name only by printing it: `dense_resource<name> : type`. */
static const char *weight_of(kw_arena *arena, MlirOperation op) {
    MlirAttribute largest = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirAttribute weight = weight_behind(kw_operand(op, i));
        if (weight.ptr && (!largest.ptr || mlirElementsAttrGetNumElements(weight) >
                                               mlirElementsAttrGetNumElements(largest)))
            largest = weight;
    }
    if (!largest.ptr)
        return "";
    kw_text text = {0};
    mlirAttributePrint(largest, kw_append_ref, &text);
    kw_span rest = kw_text_span(&text);
    kw_span_skip(&rest, "dense_resource<");
    char end = kw_span_skip(&rest, "\"") ? '"' : '>';
    kw_span first = {0};
    kw_span_next(&rest, end, &first);
    const char *name = kw_arena_string(arena, first);
    kw_text_destroy(&text);
    return name;
}

/* The same place, as a location of its own. A call site stays one, for the debugger's sake. */
static MlirLocation distinguish(kw_unit *unit, MlirLocation location) {
    if (mlirLocationIsACallSite(location))
        return mlirLocationCallSiteGet(distinguish(unit, mlirLocationCallSiteGetCallee(location)),
                                       mlirLocationCallSiteGetCaller(location));
    const char *name = kw_arena_format(&unit->arena, "%zu", unit->layers->count);
    return mlirLocationNameGet(unit->context, kw_ref(name), location);
}

/* A front end gives one location to all that comes from a line of its own source. */
static void claim_location(kw_unit *unit, MlirOperation op, kw_source_operation *own) {
    MlirLocation location = mlirOperationGetLocation(op);
    const kw_source_operation *holder = kw_map_get(unit->layers, location.ptr);
    if (holder && holder != own)
        mlirOperationSetLocation(op, location = distinguish(unit, location));
    kw_map_put(unit->layers, location.ptr, own);
}

/* The body of a named operation has no lines of its own. */
static void claim_body(kw_unit *unit, MlirOperation op, kw_source_operation *own) {
    KW_EACH_UNDER (inner, op, "arith. math. complex.")
        if (kw_location_of(mlirOperationGetLocation(*inner)).line)
            claim_location(unit, *inner, own);
        else
            mlirOperationSetLocation(*inner, mlirOperationGetLocation(op));
}

static void find_producers(const kw_unit *unit, MlirOperation op, kw_source_operation *own) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirOperation producer = kw_definer(kw_look_through(
            kw_operand(op, i), "tensor.cast tensor.collapse_shape tensor.expand_shape"));
        if (kw_op_is(producer, "linalg.") &&
            kw_map_get(unit->layers, mlirOperationGetLocation(producer).ptr))
            kw_vec_push(&own->producers,
                        kw_map_get(unit->layers, mlirOperationGetLocation(producer).ptr));
    }
}

static void describe(kw_sizes *s, MlirOperation function, MlirOperation op) {
    kw_arena *arena = &s->unit->arena;
    kw_source_operation *own = kw_arena_alloc(arena, 1, sizeof *own);
    own->record =
        (kw_layer_record){kw_arena_string(arena, kw_string_attribute(function, "sym_name")),
                          kw_op_location(op), name_of(arena, op), weight_of(arena, op)};
    kw_value_list arrays = arrays_of(op);
    describe_shapes(s, &arrays, &own->record);
    count_work(s, op, own);
    kw_vec_destroy(&arrays);
    find_producers(s->unit, op, own);

    /* The checks of an operation on tensors are found by its location, which must stay. */
    if (kw_op_is(op, "linalg.") || !kw_map_get(s->unit->layers, mlirOperationGetLocation(op).ptr))
        claim_location(s->unit, op, own);
    if (kw_op_is(op, "linalg."))
        claim_body(s->unit, op, own);
}

kw_error *kw_describe_operations(kw_unit *unit) {
    if (kw_stops_at(unit, "plan")) /* which goes by the source's own locations */
        return NULL;
    unit->layers = kw_arena_alloc(&unit->arena, 1, sizeof *unit->layers);
    KW_EACH_OP (function, kw_body(unit->module)) {
        if (!kw_op_is(function, "func.func") || !kw_contains(function, "linalg."))
            continue;
        kw_sizes s = {unit};
        KW_EACH_OP (op, kw_body(function))
            kw_sizes_read(&s, op);
        KW_EACH_UNDER (op, function, "linalg. " MOVES)
            if (kw_indexing_map(*op, 0).ptr || kw_op_is(*op, MOVES))
                describe(&s, function, *op);
        kw_sizes_destroy(&s);
    }
    return NULL;
}
