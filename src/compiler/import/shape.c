/* The `shape` dialect. A size becomes an `index`, a shape a tensor of them, and a witness an `i1`.
 *
 * Sizes and shapes can be invalid (shape.mlir says how), and pass that on. The call ends with an
 * error only where an invalid one would become a plain index or tensor. */
#include "compiler/import/dialects.h"
#include "compiler/import/templates.h"
#include "compiler/import/tensors.h"
#include "compiler/ir/require.h"
#include "compiler/ir/types.h"

extern const char kw_embedded_shape_mlir[];

typedef struct lowering {
    kw_importer *im;
    kw_templates templates;
    const struct rule *rule;
    bool is_plain; /* the source gives the operation's results types that cannot be invalid */
} lowering;

typedef struct rule {
    const char *names;
    MlirValue (*lower)(lowering *l); /* null if it replaced the results */
    const char *on_sizes;
    const char *fault; /* what makes its result invalid */
} rule;

static bool type_is(MlirType type, const char *text) {
    return mlirTypeEqual(type, kw_parse_type(mlirTypeGetContext(type), "%s", text));
}

static MlirType extents_type(MlirContext context, int64_t count) {
    return mlirRankedTensorTypeGet(1, &count, mlirIndexTypeGet(context), mlirAttributeGetNull());
}

static MlirType core_type(MlirType type) {
    MlirContext context = mlirTypeGetContext(type);
    if (!kw_span_is(kw_span_of_ref(mlirDialectGetNamespace(mlirTypeGetDialect(type))), "shape"))
        return type;
    return type_is(type, "!shape.size")      ? mlirIndexTypeGet(context)
           : type_is(type, "!shape.shape")   ? extents_type(context, KW_DYNAMIC)
           : type_is(type, "!shape.witness") ? mlirIntegerTypeGet(context, 1)
                                             : type;
}

static MlirValue expand(lowering *l, const char *name, kw_values arguments) {
    return *kw_expand_template(l->im, &l->templates, name, arguments).items;
}

static MlirValue operand(const lowering *l, intptr_t index) {
    return kw_operand(l->im->op, index);
}

static MlirValue is_valid(lowering *l, MlirValue value) {
    if (mlirTypeIsATensor(mlirValueGetType(value)))
        return expand(l, "is_valid", KW_VALUES(value));
    return kw_build_compare(&l->im->b, "ne", value, expand(l, "invalid", (kw_values){0}));
}

static MlirValue build_bool(lowering *l, bool holds) {
    return kw_build_int(&l->im->b, kw_int_type(&l->im->b, 1), holds);
}

/* The source's own message comes before ours. */
static void require(lowering *l, MlirValue condition, const char *fault) {
    kw_importer *im = l->im;
    kw_span own =
        kw_string_attribute(im->op, kw_op_is(im->op, "shape.cstr_require") ? "msg" : "error");
    const char *text = kw_arena_format(&im->unit->arena, "%s: %s", kw_op_name(im->op),
                                       own.size ? kw_arena_string(&im->unit->arena, own) : fault);
    kw_build_require(im->unit, &im->b, condition, KW_RT_OTHER, text, (kw_values){0});
}

static void replace(lowering *l, intptr_t index, MlirValue value) {
    MlirValue old = mlirOperationGetResult(l->im->op, index);
    if (l->is_plain && l->rule->fault)
        require(l, is_valid(l, value), l->rule->fault);
    mlirValueReplaceAllUsesOfWith(old, kw_tensor_cast(l->im, value, mlirValueGetType(old)));
}

static MlirValue forward(lowering *l) {
    return operand(l, 0);
}

static MlirValue constant(lowering *l) {
    MlirOperation op = l->im->op;
    MlirAttribute value = kw_attribute(op, kw_op_is(op, "shape.const_shape")  ? "shape"
                                           : kw_op_is(op, "shape.const_size") ? "value"
                                                                              : "passing");
    return kw_constant(&l->im->b, value);
}

static MlirValue from_sizes(lowering *l, kw_values sizes) {
    MlirType type = extents_type(l->im->b.context, (int64_t)sizes.count);
    return kw_build_typed(&l->im->b, sizes.count ? "tensor.from_elements" : "tensor.empty", type,
                          sizes);
}

static MlirValue from_extents(lowering *l) {
    return from_sizes(l, kw_import_operands(l->im, l->im->op));
}

/* The template of the operation's own name. */
static MlirValue by_template(lowering *l) {
    const char *name = kw_op_name(l->im->op) + strlen("shape.");
    kw_values results =
        kw_expand_template(l->im, &l->templates, name, kw_import_operands(l->im, l->im->op));
    for (size_t i = 1; i < results.count; i++)
        replace(l, (intptr_t)i, results.items[i]);
    return *results.items;
}

static MlirValue binary(lowering *l) {
    kw_builder *b = &l->im->b;
    MlirValue x = operand(l, 0), y = operand(l, 1);
    if (mlirTypeIsATensor(mlirValueGetType(x)) != mlirTypeIsATensor(mlirValueGetType(y))) {
        kw_import_refuse(l->im, "takes two sizes or two shapes");
        return x;
    }
    if (mlirTypeIsATensor(mlirValueGetType(x)))
        return by_template(l);
    if (!l->rule->on_sizes)
        return expand(l, "size_if", KW_VALUES(kw_build_compare(b, "eq", x, y), x));
    MlirValue result = KW_OP(b, l->rule->on_sizes, x, y);
    if (l->is_plain)
        return result;
    return expand(l, "size_if",
                  KW_VALUES(KW_OP(b, "arith.andi", is_valid(l, x), is_valid(l, y)), result));
}

/* The plain forms are left as what the folders and the checks of bounds know. */
static MlirValue rank(lowering *l) {
    return l->is_plain ? kw_build_dim(&l->im->b, operand(l, 0), 0) : by_template(l);
}

static MlirValue get_extent(lowering *l) {
    return l->is_plain ? KW_OP(&l->im->b, "tensor.extract", operand(l, 0), operand(l, 1))
                       : by_template(l);
}

static MlirValue shape_of_value(lowering *l, MlirValue value) {
    kw_builder *b = &l->im->b;
    MlirType type = mlirValueGetType(value), index = mlirIndexTypeGet(b->context);
    if (mlirShapedTypeHasRank(type)) {
        size_t count = mlirShapedTypeGetRank(type);
        MlirValue *sizes = kw_import_values(l->im, count, (kw_values){0});
        for (size_t i = 0; i < count; i++)
            sizes[i] = kw_build_dim(b, value, (intptr_t)i);
        return from_sizes(l, (kw_values){sizes, count});
    }
    bool is_memref = kw_is_memref(type);
    MlirValue count =
        kw_build_typed(b, is_memref ? "memref.rank" : "tensor.rank", index, KW_VALUES(value));
    MlirOperation generate = KW_BUILD(b, "tensor.generate", KW_VALUES(count),
                                      KW_TYPES(extents_type(b->context, KW_DYNAMIC)), .regions = 1);
    kw_builder body = kw_build_at_end(kw_add_block(generate, 0, KW_TYPES(index)), b->location);
    MlirValue size = KW_OP(&body, is_memref ? "memref.dim" : "tensor.dim", value,
                           mlirBlockGetArgument(body.block, 0));
    KW_BUILD(&body, "tensor.yield", KW_VALUES(size));
    return mlirOperationGetResult(generate, 0);
}

static MlirValue shape_of(lowering *l) {
    return shape_of_value(l, operand(l, 0));
}

static MlirValue dim(lowering *l) {
    return expand(l, "get_extent", KW_VALUES(shape_of(l), operand(l, 1)));
}

static MlirValue value_as_shape(lowering *l) {
    MlirType type = mlirValueGetType(operand(l, 0));
    if (!mlirTypeIsARankedTensor(type) || mlirShapedTypeGetRank(type) != 1 ||
        mlirTypeIsAFloat(kw_element_of(type))) {
        kw_import_refuse(l->im, "takes a tensor of integers of rank 1");
        return operand(l, 0);
    }
    if (mlirTypeIsAIndex(kw_element_of(type)))
        return operand(l, 0);
    return kw_build_typed(&l->im->b, "arith.index_cast",
                          extents_type(l->im->b.context, mlirShapedTypeGetDimSize(type, 0)),
                          KW_VALUES(operand(l, 0)));
}

/* The pair of a value and its shape is just the value, once the two are seen to agree. */
static MlirValue with_shape(lowering *l) {
    MlirValue pair = mlirOperationGetResult(l->im->op, 0);
    KW_EACH_USE (use, pair)
        if (!kw_op_is(mlirOpOperandGetOwner(use), "shape."))
            kw_import_refuse(l->im, "gives a pair that only `shape` operations can take; pass "
                                    "the value and its shape apart");
    require(l, expand(l, "shape_eq", KW_VALUES(shape_of(l), operand(l, 1))),
            "the value does not have this shape");
    mlirValueReplaceAllUsesOfWith(pair, operand(l, 0));
    return (MlirValue){0};
}

static MlirValue broadcast(lowering *l) {
    kw_values shapes = kw_import_operands(l->im, l->im->op);
    MlirValue result = shapes.count ? *shapes.items : from_sizes(l, shapes);
    for (size_t i = 1; i < shapes.count; i++)
        result = expand(l, "broadcast", KW_VALUES(result, shapes.items[i]));
    return result;
}

static MlirValue are_broadcastable(lowering *l) {
    return is_valid(l, broadcast(l));
}

static MlirValue are_equal(lowering *l) {
    MlirValue equal = build_bool(l, true);
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(l->im->op); i++)
        equal = KW_OP(&l->im->b, "arith.andi", equal,
                      expand(l, "shape_eq", KW_VALUES(operand(l, 0), operand(l, i))));
    return equal;
}

static MlirValue all_hold(lowering *l) {
    MlirValue all = build_bool(l, true);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(l->im->op); i++)
        all = KW_OP(&l->im->b, "arith.andi", all, operand(l, i));
    return all;
}

static MlirValue constrain(lowering *l) {
    if (kw_op_is(l->im->op, "shape.cstr_broadcastable"))
        require(l, are_broadcastable(l), "the shapes cannot be broadcast together");
    else if (kw_op_is(l->im->op, "shape.cstr_eq"))
        require(l, are_equal(l), "the shapes differ");
    else
        require(l, operand(l, 0), "the condition is false");
    return build_bool(l, true);
}

static MlirValue assume(lowering *l) {
    kw_importer *im = l->im;
    require(l, operand(l, 0), "the witness does not pass");
    MlirOperation end = kw_inline_block(&im->b, kw_body(im->op), (kw_values){0});
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
        replace(l, i, kw_operand(end, i));
    return (MlirValue){0};
}

static MlirValue reduce(lowering *l) {
    kw_importer *im = l->im;
    kw_values given = kw_import_operands(im, im->op);
    size_t count = given.count - 1;
    MlirValue *values = kw_import_values(
        im, 3 + count,
        KW_VALUES(kw_size(im, 0), kw_build_dim(&im->b, *given.items, 0), kw_size(im, 1)));
    MlirType *types = kw_arena_alloc(&im->unit->arena, 1 + count, sizeof *types);
    *types = mlirValueGetType(*values);
    for (size_t i = 0; i < count; i++) {
        values[3 + i] = given.items[1 + i];
        types[1 + i] = mlirValueGetType(values[3 + i]);
    }
    MlirOperation loop =
        KW_BUILD(&im->b, "scf.for", {values, 3 + count}, {types + 1, count}, .regions = 1);
    kw_builder body =
        kw_build_at_end(kw_add_block(loop, 0, (kw_types){types, 1 + count}), im->b.location);
    values[0] = mlirBlockGetArgument(body.block, 0);
    values[1] = KW_OP(&body, "tensor.extract", *given.items, values[0]);
    for (size_t i = 0; i < count; i++)
        values[2 + i] = mlirBlockGetArgument(body.block, (intptr_t)(1 + i));
    MlirOperation end = kw_inline_block(&body, kw_body(im->op), (kw_values){values, 2 + count});
    KW_BUILD(&body, "scf.yield", kw_import_operands(im, end));
    for (size_t i = 0; i < count; i++)
        replace(l, (intptr_t)i, mlirOperationGetResult(loop, (intptr_t)i));
    return (MlirValue){0};
}

static const rule rules[] = {
    {"shape.const_shape shape.const_size shape.const_witness", constant},
    {"shape.from_extents", from_extents},
    {"shape.index_to_size shape.from_extent_tensor shape.any shape.value_of", forward},
    {"shape.size_to_index", forward, .fault = "the size is invalid"},
    {"shape.to_extent_tensor", forward, .fault = "the shape is invalid"},
    {"shape.value_as_shape", value_as_shape},
    {"shape.shape_of", shape_of},
    {"shape.with_shape", with_shape},
    {"shape.dim", dim, .fault = "there is no such dimension"},
    {"shape.rank", rank},
    {"shape.get_extent", get_extent},
    {"shape.num_elements shape.concat", by_template},
    {"shape.split_at", by_template, .fault = "the index is outside the shape"},
    {"shape.add", binary, "arith.addi"},
    {"shape.mul", binary, "arith.muli"},
    {"shape.div", binary, "arith.floordivsi"},
    {"shape.max", binary, "arith.maxsi"},
    {"shape.min", binary, "arith.minsi"},
    {"shape.meet", binary, .fault = "the operands differ"},
    {"shape.broadcast", broadcast, .fault = "the shapes cannot be broadcast together"},
    {"shape.is_broadcastable", are_broadcastable},
    {"shape.shape_eq", are_equal},
    {"shape.cstr_broadcastable shape.cstr_eq shape.cstr_require", constrain},
    {"shape.assuming_all", all_hold},
    {"shape.assuming", assume},
    {"shape.reduce", reduce},
};

static void lower(lowering *l) {
    kw_importer *im = l->im;
    const rule *r = rules;
    while (r < rules + KW_COUNT(rules) && !kw_op_is(im->op, r->names))
        r++;
    if (r == rules + KW_COUNT(rules))
        kw_import_refuse(im, "is not supported");
    else if (mlirOperationGetNumOperands(im->op) &&
             type_is(kw_operand_type(im->op, 0), "!shape.value_shape"))
        kw_import_refuse(im, "takes a !shape.value_shape only straight from shape.with_shape; "
                             "pass the value and its shape apart");
    if (im->error)
        return;
    l->rule = r;
    MlirValue result = r->lower(l);
    if (result.ptr)
        replace(l, 0, result);
    if (!im->error)
        mlirOperationDestroy(im->op);
}

/* Libraries of shape functions only describe other operations. */
static void erase_libraries(MlirOperation module) {
    KW_EACH_UNDER (library, module, "shape.function_library shape.func")
        mlirOperationDestroy(*library);
    mlirOperationRemoveAttributeByName(module, kw_ref("shape.lib"));
}

void kw_import_shape(kw_importer *im) {
    MlirOperation module = im->unit->module;
    lowering l = {im, {kw_embedded_shape_mlir}};
    if (!kw_templates_parse(im, &l.templates))
        return;
    erase_libraries(module);

    kw_op_list all = kw_collect(module, "shape."), ops = {0};
    KW_EACH (op, &all)
        if (!kw_op_is(*op, "shape.yield shape.assuming_yield"))
            kw_vec_push(&ops, *op);
    bool *plain = kw_arena_alloc(&im->unit->arena, ops.count, sizeof *plain);
    for (size_t i = 0; i < ops.count; i++)
        plain[i] = mlirOperationGetNumResults(ops.items[i]) &&
                   mlirTypeIsAIndex(kw_element_of(kw_result_type(ops.items[i], 0)));
    kw_convert_types(module, core_type);

    for (size_t i = 0; i < ops.count && !im->error; i++) {
        im->op = ops.items[i];
        im->b = kw_build_before(im->op);
        l.is_plain = plain[i];
        lower(&l);
    }
    kw_templates_destroy(&l.templates);
    kw_vec_destroy(&all);
    kw_vec_destroy(&ops);
}
