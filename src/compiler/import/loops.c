#include "compiler/import/loops.h"

#include "compiler/import/scalars.h"

static void enter(kw_importer *im, MlirOperation op, intptr_t region, kw_types arguments) {
    im->b = kw_build_at_end(kw_add_block(op, region, arguments), im->b.location);
}

/* Ends the block, and gives the operation that holds it. */
static MlirOperation leave(kw_importer *im, const char *terminator, kw_values yielded) {
    KW_BUILD(&im->b, terminator, yielded);
    MlirOperation op = mlirBlockGetParentOperation(im->b.block);
    im->b = kw_build_after(op);
    return op;
}

MlirValue kw_begin_for(kw_importer *im, MlirValue rounds, kw_tensor *carried) {
    MlirType type = mlirValueGetType(carried->value);
    MlirOperation loop = KW_BUILD(&im->b, "scf.for",
                                  KW_VALUES(kw_size(im, 0), rounds, kw_size(im, 1), carried->value),
                                  KW_TYPES(type), .regions = 1);
    enter(im, loop, 0, KW_TYPES(mlirValueGetType(rounds), type));
    carried->value = mlirBlockGetArgument(im->b.block, 1);
    return mlirBlockGetArgument(im->b.block, 0);
}

kw_tensor kw_end_for(kw_importer *im, kw_tensor next) {
    next.value = mlirOperationGetResult(leave(im, "scf.yield", KW_VALUES(next.value)), 0);
    return next;
}

static bool is_parallel(const kw_generic *generic, size_t loop) {
    return !generic->loops || generic->loops[loop] == 'p';
}

static MlirAttribute indexing_map(kw_importer *im, const kw_generic *generic, size_t loops,
                                  const char *subscripts) {
    kw_text all = {0}, parallel = {0};
    for (size_t i = 0; i < loops; i++) {
        kw_text_printf(&all, "%sd%zu", all.size ? ", " : "", i);
        if (is_parallel(generic, i))
            kw_text_printf(&parallel, "%sd%zu", parallel.size ? ", " : "", i);
    }
    MlirAttribute map =
        kw_parse_attribute(im->b.context, "affine_map<(%s) -> (%s)>", kw_text_string(&all),
                           subscripts ? subscripts : kw_text_string(&parallel));
    kw_text_destroy(&all);
    kw_text_destroy(&parallel);
    return map;
}

static MlirAttribute iterator_types(kw_importer *im, const kw_generic *generic, size_t loops) {
    MlirAttribute *types = kw_arena_alloc(&im->unit->arena, loops, sizeof *types);
    for (size_t i = 0; i < loops; i++)
        types[i] = i && is_parallel(generic, i) == is_parallel(generic, i - 1)
                       ? types[i - 1]
                       : kw_parse_attribute(im->b.context, "#linalg.iterator_type<%s>",
                                            is_parallel(generic, i) ? "parallel" : "reduction");
    return mlirArrayAttrGet(im->b.context, loops, types);
}

void kw_begin_generic(kw_importer *im, kw_generic *generic) {
    enum { MOST = KW_MOST_GENERIC_INPUTS + KW_MOST_GENERIC_OUTPUTS };
    kw_subscripted operands[MOST];
    int32_t inputs = 0, outputs = 0;
    for (; inputs < KW_MOST_GENERIC_INPUTS && generic->inputs[inputs].tensor.value.ptr; inputs++)
        operands[inputs] = generic->inputs[inputs];
    for (; outputs < KW_MOST_GENERIC_OUTPUTS && generic->outputs[outputs].tensor.value.ptr;
         outputs++)
        operands[inputs + outputs] = generic->outputs[outputs];

    size_t count = inputs + outputs,
           loops = generic->loops ? strlen(generic->loops) : generic->outputs->tensor.sizes.count;
    MlirValue values[MOST];
    MlirType types[MOST], elements[MOST];
    MlirAttribute maps[MOST];
    for (size_t i = 0; i < count; i++) {
        values[i] = operands[i].tensor.value;
        types[i] = mlirValueGetType(values[i]);
        elements[i] = operands[i].tensor.element;
        maps[i] = indexing_map(im, generic, loops, operands[i].subscripts);
    }
    MlirContext context = im->b.context;
    MlirOperation op = KW_BUILD(
        &im->b, "linalg.generic", {values, count}, {types + inputs, outputs},
        {{"indexing_maps", mlirArrayAttrGet(context, count, maps)},
         {"iterator_types", iterator_types(im, generic, loops)},
         {"operandSegmentSizes", mlirDenseI32ArrayGet(context, 2, (int32_t[]){inputs, outputs})}},
        .regions = 1);
    enter(im, op, 0, (kw_types){elements, count});
    for (int32_t i = 0; i < inputs; i++)
        generic->in[i] = kw_change_sign(&im->b, mlirBlockGetArgument(im->b.block, i),
                                        kw_signless_type(elements[i]));
    for (int32_t i = 0; i < outputs; i++)
        generic->out[i] = mlirBlockGetArgument(im->b.block, inputs + i);
}

kw_tensor kw_end_generic(kw_importer *im, kw_generic *generic, kw_values yielded) {
    MlirValue values[KW_MOST_GENERIC_OUTPUTS];
    for (size_t i = 0; i < yielded.count; i++) {
        MlirType element = generic->outputs[i].tensor.element;
        if (!mlirTypeEqual(mlirValueGetType(yielded.items[i]), kw_signless_type(element)))
            kw_import_refuse(im, "cannot give elements of this type from those of its operands");
        values[i] = kw_change_sign(&im->b, yielded.items[i], element);
    }
    MlirOperation op = leave(im, "linalg.yield", (kw_values){values, yielded.count});
    for (size_t i = 0; i < yielded.count; i++)
        generic->outputs[i].tensor.value = mlirOperationGetResult(op, i);
    return generic->outputs->tensor;
}

MlirValue kw_generic_index(kw_importer *im, size_t loop) {
    MlirAttribute dim = kw_integer(&im->b, 64, loop);
    return KW_BUILD_VALUE(&im->b, "linalg.index",
                          .results = KW_TYPES(mlirIndexTypeGet(im->b.context)),
                          .attributes = {{"dim", dim}});
}

static bool is_constant(MlirValue size) {
    int64_t number;
    return kw_constant_int(size, &number);
}

static MlirValue is_one(kw_importer *im, MlirValue size) {
    return kw_build_compare(&im->b, "eq", size, kw_size(im, 1));
}

/* Not the larger of the two: one element is broadcast to none. */
static MlirValue broadcast_size(kw_importer *im, MlirValue a, MlirValue b) {
    if (kw_size_is(b, 1) || kw_same_int(a, b))
        return a;
    if (kw_size_is(a, 1) || is_constant(b))
        return b;
    return is_constant(a) ? a : KW_OP(&im->b, "arith.select", is_one(im, a), b, a);
}

/* A copy of `tensor` with these sizes, which repeats each dimension of one element. */
static kw_tensor repeat(kw_importer *im, kw_tensor tensor, kw_values sizes) {
    MlirValue *steps = kw_import_values(im, sizes.count, (kw_values){0});
    for (size_t i = 0; i < sizes.count; i++)
        steps[i] =
            kw_size_min(im, kw_size_sub(im, tensor.sizes.items[i], kw_size(im, 1)), kw_size(im, 1));
    kw_generic copy = {.outputs = {{kw_tensor_empty(im, tensor.element, sizes)}}};
    kw_begin_generic(im, &copy);
    for (size_t i = 0; i < sizes.count; i++)
        steps[i] = kw_size_mul(im, kw_generic_index(im, i), steps[i]);
    return kw_end_generic(
        im, &copy, KW_VALUES(kw_tensor_extract(im, tensor, (kw_values){steps, sizes.count})));
}

kw_tensor kw_tensor_broadcast(kw_importer *im, kw_tensor tensor, const MlirValue *wanted,
                              size_t operand) {
    kw_builder *b = &im->b;
    size_t rank = tensor.sizes.count;
    MlirValue *sizes = kw_import_values(im, rank, tensor.sizes), fits = {0};
    for (size_t i = 0; i < rank; i++) {
        if (kw_size_is(sizes[i], 1) || kw_same_int(sizes[i], wanted[i]))
            continue;
        const char *what =
            kw_arena_format(&im->unit->arena, "dimension %zu of operand %zu", i, operand + 1);
        if (is_constant(sizes[i])) {
            kw_require_same_size(im, what, sizes[i], wanted[i]);
            continue;
        }
        kw_require_same_size(im, what,
                             KW_OP(b, "arith.select", is_one(im, sizes[i]), wanted[i], sizes[i]),
                             wanted[i]);
        MlirValue same = kw_build_compare(b, "eq", sizes[i], wanted[i]);
        fits = fits.ptr ? KW_OP(b, "arith.andi", fits, same) : same;
        sizes[i] = wanted[i];
    }
    if (!fits.ptr)
        return tensor;

    MlirType type = kw_tensor_type(im, tensor.element, (kw_values){sizes, rank});
    MlirOperation choice = KW_BUILD(b, "scf.if", KW_VALUES(fits), KW_TYPES(type), .regions = 2);
    enter(im, choice, 0, (kw_types){0});
    leave(im, "scf.yield", KW_VALUES(kw_tensor_cast(im, tensor.value, type)));
    enter(im, choice, 1, (kw_types){0});
    leave(im, "scf.yield", KW_VALUES(repeat(im, tensor, (kw_values){sizes, rank}).value));
    return (kw_tensor){mlirOperationGetResult(choice, 0), tensor.element, {sizes, rank}};
}

kw_generic kw_begin_elementwise(kw_importer *im, const kw_tensor *inputs, size_t count,
                                MlirType result) {
    size_t rank = 0;
    for (size_t i = 0; i < count; i++)
        rank = KW_MAX(rank, inputs[i].sizes.count);
    MlirValue *sizes = kw_import_values(im, rank, (kw_values){0});
    for (size_t i = 0; i < count; i++) {
        MlirValue *size = sizes + rank - inputs[i].sizes.count;
        KW_EACH (own, &inputs[i].sizes) {
            *size = size->ptr ? broadcast_size(im, *size, *own) : *own;
            size++;
        }
    }

    kw_generic generic = {0};
    for (size_t i = 0; i < count; i++) {
        size_t first = rank - inputs[i].sizes.count;
        kw_text text = {0};
        for (size_t loop = first; loop < rank; loop++) {
            bool repeats =
                kw_size_is(inputs[i].sizes.items[loop - first], 1) && !kw_size_is(sizes[loop], 1);
            kw_text_put(&text, loop > first ? ", " : "");
            if (repeats)
                kw_text_put(&text, "0");
            else
                kw_text_printf(&text, "d%zu", loop);
        }
        generic.inputs[i] =
            (kw_subscripted){kw_tensor_broadcast(im, inputs[i], sizes + first, i),
                             kw_arena_string(&im->unit->arena, kw_text_span(&text))};
        kw_text_destroy(&text);
    }
    generic.outputs->tensor = kw_tensor_empty(im, result, (kw_values){sizes, rank});
    kw_begin_generic(im, &generic);
    return generic;
}
