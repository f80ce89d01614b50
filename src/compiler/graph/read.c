/* The indexing maps give the accesses, and the body gives the graph. The iterator types are not
 * needed: a dimension is a reduction exactly when the outputs do not depend on it. */
#include "compiler/graph/read.h"

#include "compiler/graph/match.h"
#include "compiler/ir/require.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

enum { MAX_OPERANDS = 32, MAX_STEP = 1 << 24 };

typedef struct reading {
    kw_nest_reader *reader;
    MlirOperation op;
    kw_nest *nest;
    int operand_count, input_count;
    const kw_access *accesses[MAX_OPERANDS]; /* NULL for a scalar */
    MlirValue values[KW_MAX_NODES];          /* of the body, beside `nodes` */
    int nodes[KW_MAX_NODES], value_count;
} reading;

bool kw_is_nest_op(MlirOperation op) {
    return kw_op_is(op, "memref.copy") ||
           (kw_op_is(op, "linalg.") && mlirOperationGetNumRegions(op) == 1 &&
            mlirOperationGetNumResults(op) == 0 && mlirLinalgGetIndexingMapsAttribute(op).ptr);
}

/* Vectors of other widths are packed differently from arrays of them. */
bool kw_is_storable(MlirType type) {
    unsigned bits = kw_bits_of(type);
    return kw_is_scalar(type) && (bits == 1 || (bits >= 8 && (bits & (bits - 1)) == 0));
}

static const kw_memref_view *view_of(reading *r, MlirValue memref) {
    MlirValue key = kw_view_key(memref);
    KW_EACH (known, &r->reader->views)
        if ((*known)->memref.ptr == key.ptr)
            return *known;
    kw_memref_view *view = kw_arena_alloc(r->reader->arena, 1, sizeof *view);
    kw_builder b = kw_build_before(r->op);
    if (!kw_view_describe(&b, r->reader->symbols, key, view))
        return NULL;
    /* The CPU's bodies take a complex<f32> as the bits of an i64: see idioms/complex_bodies.c. */
    if (r->reader->reads_tables && mlirTypeIsAComplex(view->element) &&
        mlirTypeIsAF32(mlirComplexTypeGetElementType(view->element))) {
        view->element = kw_int_type(&b, 64);
        view->constant = mlirAttributeGetNull();
    }
    kw_vec_push(&r->reader->views, view);
    return view;
}

static MlirAffineMap map_of(const reading *r, int operand) {
    if (kw_op_is(r->op, "memref.copy"))
        return mlirAffineMapMultiDimIdentityGet(mlirOperationGetContext(r->op),
                                                mlirShapedTypeGetRank(kw_operand_type(r->op, 0)));
    return kw_indexing_map(r->op, operand);
}

static bool add_small(int32_t *total, int64_t scale, int64_t term) {
    if (llabs(term) > MAX_STEP || llabs(*total + scale * term) > MAX_STEP)
        return false;
    *total += scale * term;
    return true;
}

/* Adds `scale` times the expression to the subscript. False if it is not linear. */
static bool add_terms(MlirAffineExpr expression, int32_t scale, kw_subscript *subscript) {
    if (mlirAffineExprIsADim(expression))
        return add_small(&subscript->steps[mlirAffineDimExprGetPosition(expression)], scale, 1);
    if (mlirAffineExprIsAConstant(expression))
        return add_small(&subscript->offset, scale, mlirAffineConstantExprGetValue(expression));
    if (!mlirAffineExprIsABinary(expression))
        return false;
    MlirAffineExpr lhs = mlirAffineBinaryOpExprGetLHS(expression);
    MlirAffineExpr rhs = mlirAffineBinaryOpExprGetRHS(expression);
    if (mlirAffineExprIsAAdd(expression))
        return add_terms(lhs, scale, subscript) && add_terms(rhs, scale, subscript);
    int32_t factor = 0;
    return mlirAffineExprIsAMul(expression) && mlirAffineExprIsAConstant(rhs) &&
           add_small(&factor, scale, mlirAffineConstantExprGetValue(rhs)) &&
           add_terms(lhs, factor, subscript);
}

/* Reads an operand's subscripts, and the extent of each dimension that is one by itself. */
static bool read_subscripts(reading *r, int operand, kw_access *access, kw_dims *measured) {
    MlirType type = kw_operand_type(r->op, operand);
    MlirAffineMap map = map_of(r, operand);
    for (int position = 0, axis = 0; position < mlirShapedTypeGetRank(type); position++) {
        MlirAffineExpr expression = mlirAffineMapGetResult(map, position);
        kw_subscript subscript = {.whole = KW_NONE};
        if (!add_terms(expression, 1, &subscript))
            return false;
        bool unit = mlirShapedTypeGetDimSize(type, position) == 1;
        if (mlirAffineExprIsADim(expression)) {
            int dim = subscript.whole = mlirAffineDimExprGetPosition(expression);
            kw_index size = unit ? kw_known(1) : access->view->axes[axis].size;
            if (!(*measured & KW_DIM(dim)) || kw_is_known(size))
                r->nest->extents[dim] = size;
            *measured |= KW_DIM(dim);
        }
        if (!unit)
            access->subscripts[axis++] = subscript;
    }
    return true;
}

/* Takes the dimensions of extent 1 out of an access, which may leave another alone on an axis. */
static void simplify(const kw_nest *nest, kw_access *access) {
    for (int axis = 0; axis < access->view->rank; axis++) {
        kw_subscript *subscript = &access->subscripts[axis];
        int terms = 0, last = 0;
        KW_EACH_DIM (dim, KW_ALL_DIMS) {
            if (kw_is(nest->extents[dim], 1))
                subscript->steps[dim] = 0;
            terms += subscript->steps[dim] != 0;
            last = subscript->steps[dim] ? dim : last;
        }
        kw_index size = access->view->axes[axis].size;
        if (terms == 0)
            subscript->whole = KW_NONE;
        else if (terms == 1 && subscript->steps[last] == 1 && subscript->offset == 0 &&
                 kw_is_known(size) && kw_is(nest->extents[last], size.constant))
            subscript->whole = last;
    }
}

static const char *read_accesses(reading *r) {
    kw_access *accesses = kw_arena_alloc(r->reader->arena, r->operand_count, sizeof *accesses);
    kw_dims measured = 0;
    for (int i = 0; i < r->operand_count; i++) {
        MlirValue operand = kw_operand(r->op, i);
        if (i < r->input_count && kw_is_scalar(mlirValueGetType(operand)))
            continue;
        if (!(accesses[i].view = view_of(r, operand)))
            return "an operand is not a strided array in ordinary memory";
        if (!kw_is_storable(accesses[i].view->element))
            return "its elements are not plain integers or floats";
        if (mlirAffineMapGetNumDims(map_of(r, i)) > KW_MAX_DIMS)
            return "it has too many loops";
        if (!read_subscripts(r, i, &accesses[i], &measured))
            return "an index is not a linear function of its loops";
        r->accesses[i] = &accesses[i];
    }
    for (int i = 0; i < r->operand_count; i++)
        if (r->accesses[i])
            simplify(r->nest, &accesses[i]);
    return NULL;
}

static bool covers_view_once(const kw_access *access) {
    for (int axis = 0; axis < access->view->rank; axis++)
        if (access->subscripts[axis].whole == KW_NONE)
            return false;
    return __builtin_popcount(kw_access_dims(access)) == access->view->rank;
}

static const char *read_outputs(reading *r) {
    kw_nest *nest = r->nest;
    kw_dims parallel = kw_access_dims(r->accesses[r->input_count]);
    nest->reductions = kw_nest_dims(nest) & ~parallel;
    for (int i = r->input_count; i < r->operand_count; i++) {
        const kw_access *access = r->accesses[i];
        if (!covers_view_once(access) || kw_access_dims(access) != parallel)
            return "its loops do not cover an output's elements once each";
        for (int j = 0; j < i; j++)
            if (r->accesses[j] && r->accesses[j]->view == access->view &&
                (nest->reductions || j >= r->input_count ||
                 !kw_access_equal(r->accesses[j], access)))
                return "it overwrites elements that it uses elsewhere";
        nest->outputs[nest->output_count++] = (kw_output){
            access, .start = nest->reductions ? kw_nest_add_load(nest, access) : KW_NONE};
    }
    return NULL;
}

static int add_constant(kw_nest *nest, MlirType type, MlirAttribute constant) {
    return kw_nest_add(nest, (kw_node){KW_NODE_CONSTANT, type, .constant = constant});
}

static int define(reading *r, MlirValue value, int node) {
    r->values[r->value_count] = value;
    return r->nodes[r->value_count++] = node;
}

/* The node of a value of the body, or of one that the body takes from outside. */
static int node_of(reading *r, MlirValue value) {
    for (int i = 0; i < r->value_count; i++)
        if (r->values[i].ptr == value.ptr)
            return r->nodes[i];
    MlirType type = mlirValueGetType(value);
    if (kw_op_is(kw_definer(value), "arith.constant"))
        return define(r, value,
                      add_constant(r->nest, type, kw_attribute(kw_definer(value), "value")));
    return define(r, value, kw_nest_add(r->nest, (kw_node){KW_NODE_SCALAR, type, .scalar = value}));
}

static int read_operand(reading *r, int operand) {
    const kw_access *access = r->accesses[operand];
    if (!access)
        return node_of(r, kw_operand(r->op, operand));
    MlirType type = access->view->element;
    MlirAttribute constant = access->view->constant;
    if (constant.ptr && mlirAttributeIsADenseElements(constant) &&
        mlirDenseElementsAttrIsSplat(constant))
        return add_constant(r->nest, type, mlirDenseElementsAttrGetSplatValue(constant));
    if (operand < r->input_count || !r->nest->reductions)
        return kw_nest_add_load(r->nest, access);
    return kw_nest_add(r->nest,
                       (kw_node){KW_NODE_RUNNING, type, .which = operand - r->input_count});
}

static int read_index(kw_nest *nest, MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    int dim = kw_int_attribute(op, "dim");
    if (kw_is(nest->extents[dim], 1))
        return add_constant(nest, type, mlirIntegerAttrGet(type, 0));
    return kw_nest_add(nest, (kw_node){KW_NODE_INDEX, type, .which = dim});
}

/* An index that is a loop's own, or a constant, is a subscript like any other. */
static bool read_table_index(reading *r, MlirValue index, kw_node *gather, kw_access *table,
                             int axis) {
    int number = node_of(r, index);
    const kw_node *node = &r->nest->nodes.items[number];
    kw_subscript *subscript = &table->subscripts[axis];
    subscript->whole = KW_NONE;
    if (node->kind == KW_NODE_INDEX) {
        subscript->steps[node->which] = 1;
    } else if (node->kind != KW_NODE_CONSTANT ||
               !add_small(&subscript->offset, 1, mlirIntegerAttrGetValueInt(node->constant))) {
        if (gather->operand_count == KW_COUNT(gather->operands))
            return false;
        gather->axes[gather->operand_count] = axis;
        gather->operands[gather->operand_count++] = number;
    }
    return true;
}

static bool read_gather(reading *r, MlirOperation load) {
    MlirValue memref = kw_operand(load, 0);
    kw_access *table = kw_arena_alloc(r->reader->arena, 1, sizeof *table);
    if (!r->reader->reads_tables ||
        r->value_count > KW_MAX_NODES - 3 * KW_MAX_OUTPUTS - KW_MAX_DIMS ||
        !(table->view = view_of(r, memref)) || !kw_is_storable(table->view->element) ||
        kw_nest_writes(r->nest, table->view))
        return false;
    kw_node gather = {KW_NODE_GATHER, table->view->element, .table = table};
    for (int position = 0, axis = 0; axis < table->view->rank; position++)
        if (mlirShapedTypeGetDimSize(mlirValueGetType(memref), position) != 1 &&
            !read_table_index(r, kw_operand(load, 1 + position), &gather, table, axis++))
            return false;
    if (!gather.operand_count)
        simplify(r->nest, table);
    define(r, mlirOperationGetResult(load, 0),
           gather.operand_count ? kw_nest_add(r->nest, gather) : kw_nest_add_load(r->nest, table));
    return true;
}

/* The check passes its index on, so whatever uses that index afterwards comes after the check. */
static bool read_index_check(reading *r, MlirOperation check) {
    MlirValue index = kw_operand(check, KW_REQUIRE_A);
    kw_node node = {KW_NODE_APPLY, mlirValueGetType(index), .op = check, .operand_count = 2};
    node.operands[0] = node_of(r, index);
    node.operands[1] = node_of(r, kw_operand(check, KW_REQUIRE_B));
    int checked = kw_nest_add(r->nest, node);
    for (int i = 0; i < r->value_count; i++)
        if (r->values[i].ptr == index.ptr)
            r->nodes[i] = checked;
    define(r, index, checked);
    return r->reader->reads_tables;
}

static size_t count_checks(const kw_nest *nest) {
    size_t count = 0;
    KW_EACH (node, &nest->nodes)
        count += kw_is_requirement(node->op);
    return count;
}

static bool read_step(reading *r, MlirOperation op) {
    if (kw_op_is(op, "memref.load"))
        return read_gather(r, op);
    if (kw_op_is(op, "complex.bitcast"))
        return define(r, mlirOperationGetResult(op, 0), node_of(r, kw_operand(op, 0))) != KW_NONE;
    if (kw_is_index_check(op))
        return read_index_check(r, op);
    kw_node node = {KW_NODE_APPLY, .op = op, .operand_count = mlirOperationGetNumOperands(op)};
    if (!kw_op_is(op, "arith. math. linalg.index") || node.operand_count > 3)
        return false;
    for (int i = 0; i < node.operand_count; i++) {
        if (!kw_is_scalar(kw_operand_type(op, i)))
            return false;
        node.operands[i] = node_of(r, kw_operand(op, i));
    }
    for (; node.which < mlirOperationGetNumResults(op); node.which++) {
        MlirValue result = mlirOperationGetResult(op, node.which);
        if (!kw_is_scalar(node.type = mlirValueGetType(result)))
            return false;
        if (!kw_op_is(op, "arith.constant"))
            define(r, result,
                   node.operand_count ? kw_nest_add(r->nest, node) : read_index(r->nest, op));
    }
    return true;
}

static const char *read_body(reading *r) {
    if (kw_op_is(r->op, "memref.copy")) {
        r->nest->outputs[0].value = read_operand(r, 0);
        return NULL;
    }
    MlirBlock body = kw_body(r->op);
    for (int i = 0; i < mlirBlockGetNumArguments(body); i++)
        define(r, mlirBlockGetArgument(body, i), read_operand(r, i));
    MlirOperation yield = mlirBlockGetTerminator(body);
    KW_EACH_OP (op, body) {
        /* There must be room for what one step adds, for the results and for their starts. */
        if (r->value_count > KW_MAX_NODES - 3 * KW_MAX_OUTPUTS)
            return "its body is too long";
        if (op.ptr != yield.ptr && !read_step(r, op))
            return kw_arena_format(r->reader->arena, "its body holds %s", kw_op_name(op));
    }
    for (int i = 0; i < r->nest->output_count; i++)
        r->nest->outputs[i].value = node_of(r, kw_operand(yield, i));
    KW_EACH (node, &r->nest->nodes)
        if (mlirTypeIsAComplex(node->type))
            return "it takes a complex number from outside";
    return NULL;
}

const char *kw_read_nest(kw_nest_reader *reader, MlirOperation op, kw_nest **nest) {
    *nest = kw_arena_alloc(reader->arena, 1, sizeof **nest);
    (*nest)->location = mlirOperationGetLocation(op);
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        (*nest)->extents[dim] = kw_known(1);

    int output_count = kw_op_is(op, "memref.copy")
                           ? 1
                           : mlirOperationGetNumOperands(mlirBlockGetTerminator(kw_body(op)));
    reading r = {reader, op, *nest, mlirOperationGetNumOperands(op)};
    r.input_count = r.operand_count - output_count;
    if (output_count == 0)
        return "it has no output";
    if (r.operand_count > MAX_OPERANDS || output_count > KW_MAX_OUTPUTS)
        return "it has too many operands";

    const char *obstacle;
    if ((obstacle = read_accesses(&r)) || (obstacle = read_outputs(&r)) ||
        (obstacle = read_body(&r)))
        return obstacle;
    size_t checks = count_checks(*nest);
    kw_nest_prune(*nest);
    kw_match(*nest);
    return count_checks(*nest) == checks ? NULL : "it checks an index that no result depends on";
}

bool kw_can_outline(MlirOperation module, MlirOperation op) {
    MlirOperation function = kw_enclosing(op, "func.func");
    return function.ptr && mlirOperationGetParentOperation(function).ptr == module.ptr &&
           !kw_enclosing(op, "gpu. linalg.").ptr;
}
