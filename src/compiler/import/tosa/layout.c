/* Operations that move elements and compute nothing. */
#include "bridge/mlir.h"
#include "compiler/import/tosa/tosa.h"

static kw_tensor identity(kw_importer *im) {
    return kw_tensor_operand(im, 0);
}

static kw_tensor constant(kw_importer *im) {
    return kw_tensor_from_constant(im, kw_attribute(im->op, "values"));
}

/* The product of `sizes` but for any -1, as a constant and a dynamic factor. */
static void multiply_sizes(kw_importer *im, kw_values sizes, MlirValue *known, MlirValue *dynamic) {
    *known = *dynamic = kw_size(im, 1);
    KW_EACH (size, &sizes) {
        int64_t number;
        MlirValue *factor = kw_constant_int(*size, &number) ? known : dynamic;
        if (!kw_size_is(*size, -1))
            *factor = kw_size_mul(im, *factor, *size);
    }
}

/* A size of -1 is whatever the others leave. */
static kw_tensor reshape(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    kw_values shape = kw_tosa_shape_operand(im, 1);
    MlirValue *sizes = kw_import_values(im, shape.count, shape), *open = NULL;
    for (size_t i = 0; i < shape.count; i++)
        if (kw_size_is(sizes[i], -1) && !open)
            open = &sizes[i];
        else
            kw_require_at_most(im, kw_size(im, 0), sizes[i], "has a negative size");

    MlirValue have, have_dynamic, want, want_dynamic;
    multiply_sizes(im, input.sizes, &have, &have_dynamic);
    multiply_sizes(im, shape, &want, &want_dynamic);
    MlirValue ratio = kw_size_floor_div(im, have, kw_size_max(im, want, kw_size(im, 1)));
    if (open && kw_size_is(want_dynamic, 1) && kw_same_int(kw_size_mul(im, ratio, want), have)) {
        /* So a dynamic batch stays the same value, and is known to need no broadcast. */
        *open = kw_size_mul(im, have_dynamic, ratio);
    } else {
        have = kw_size_mul(im, have, have_dynamic);
        want = kw_size_mul(im, want, want_dynamic);
        if (open) {
            *open = kw_size_floor_div(im, have, kw_size_max(im, want, kw_size(im, 1)));
            want = kw_size_mul(im, want, *open);
        }
        kw_require_same_size(im, "the number of elements", have, want);
    }
    return kw_tensor_reshape(im, input, (kw_values){sizes, shape.count});
}

static kw_tensor concatenate(kw_importer *im) {
    kw_tensor first = kw_tensor_operand(im, 0);
    size_t axis = kw_tosa_axis(im, first), count = mlirOperationGetNumOperands(im->op);
    MlirValue *parts = kw_import_values(im, count, KW_VALUES(first.value));
    MlirValue *sizes = kw_import_values(im, first.sizes.count, first.sizes);
    for (size_t i = 1; i < count; i++) {
        kw_tensor part = kw_tensor_operand(im, i);
        parts[i] = part.value;
        kw_require_same_size(im, "the rank of an operand", kw_size(im, part.sizes.count),
                             kw_size(im, first.sizes.count));
        for (size_t j = 0; j < first.sizes.count && !im->error; j++) {
            int64_t number;
            if (j == axis) {
                sizes[j] = kw_size_add(im, sizes[j], part.sizes.items[j]);
                continue;
            }
            kw_require_same_size(
                im, kw_arena_format(&im->unit->arena, "dimension %zu of operand %zu", j, i + 1),
                part.sizes.items[j], sizes[j]);
            if (kw_constant_int(part.sizes.items[j], &number))
                sizes[j] = part.sizes.items[j];
        }
    }
    first.sizes.items = sizes;
    MlirAttribute dim = kw_integer(&im->b, 64, axis);
    first.value =
        KW_BUILD_VALUE(&im->b, "tensor.concat", {parts, count},
                       KW_TYPES(kw_tensor_type(im, first.element, first.sizes)), {{"dim", dim}});
    return first;
}

/* A shape operand that has `each` sizes for each dimension of `input`. */
static const MlirValue *per_dimension(kw_importer *im, intptr_t operand, kw_tensor input,
                                      size_t each) {
    kw_values shape = kw_tosa_shape_operand(im, operand);
    kw_require_same_size(im, "the length of a shape", kw_size(im, shape.count),
                         kw_size(im, each * input.sizes.count));
    return shape.items;
}

static kw_tensor pad(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    const MlirValue *padding = per_dimension(im, 1, input, 2);
    if (im->error)
        return input;
    for (size_t i = 0; i < 2 * input.sizes.count; i++)
        kw_require_at_most(im, kw_size(im, 0), padding[i], "has a negative padding");
    return kw_tensor_pad(im, input, padding, kw_tensor_item(im, kw_tensor_operand(im, 2)));
}

/* A size of -1 reaches the end. */
static kw_tensor slice(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    size_t rank = input.sizes.count;
    const MlirValue *starts = per_dimension(im, 1, input, 1),
                    *given = per_dimension(im, 2, input, 1);
    if (im->error)
        return input;
    MlirValue *sizes = kw_import_values(im, rank, (kw_values){given, rank});
    for (size_t i = 0; i < rank; i++) {
        MlirValue rest = kw_size_sub(im, input.sizes.items[i], starts[i]);
        sizes[i] = kw_size_is(sizes[i], -1) ? rest : sizes[i];
        const char *complaint =
            kw_arena_format(&im->unit->arena, "reaches outside dimension %zu of its input", i);
        kw_require_at_most(im, kw_size(im, 0), starts[i], complaint);
        kw_require_at_most(im, kw_size(im, 0), sizes[i], complaint);
        kw_require_at_most(im, sizes[i], rest, complaint);
    }
    return kw_tensor_slice(im, input, (kw_tensor_box){{starts, rank}, {sizes, rank}});
}

/* A copy of `input` with these sizes, whose dimension i is the copy's `places[i]`. */
static kw_tensor copy(kw_importer *im, kw_tensor input, const size_t *places, kw_values sizes) {
    kw_text subscripts = {0};
    for (size_t i = 0; i < input.sizes.count; i++)
        kw_text_printf(&subscripts, "%sd%zu", i ? ", " : "", places[i]);
    kw_generic generic = {.inputs = {{input, kw_text_string(&subscripts)}},
                          .outputs = {{kw_tensor_empty(im, input.element, sizes)}}};
    kw_begin_generic(im, &generic);
    kw_text_destroy(&subscripts);
    return kw_end_generic(im, &generic, KW_VALUES(*generic.in));
}

static kw_tensor tile(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    size_t rank = input.sizes.count, loops = 0;
    const MlirValue *multiples = per_dimension(im, 1, input, 1);
    if (im->error)
        return input;
    size_t *places = kw_arena_alloc(&im->unit->arena, rank, sizeof *places);
    MlirValue *sizes = kw_import_values(im, 3 * rank, (kw_values){0}), *apart = sizes + rank;
    for (size_t i = 0; i < rank; i++) {
        kw_require_at_most(im, kw_size(im, 0), multiples[i], "has a negative multiple");
        if (!kw_size_is(multiples[i], 1))
            apart[loops++] = multiples[i];
        places[i] = loops;
        apart[loops++] = input.sizes.items[i];
        sizes[i] = kw_size_mul(im, multiples[i], input.sizes.items[i]);
    }
    return kw_tensor_reshape(im, copy(im, input, places, (kw_values){apart, loops}),
                             (kw_values){sizes, rank});
}

/* Front ends transpose their weights. Null unless the elements lie in whole bytes. */
static MlirAttribute transpose_constant(kw_importer *im, kw_tensor input, const size_t *places,
                                        MlirType type) {
    MlirAttribute elements = kw_tensor_constant(input);
    MlirStringRef from = elements.ptr ? kw_bridge_raw_elements(elements) : (MlirStringRef){0};
    size_t rank = input.sizes.count, bytes = kw_element_bits(type) / 8, total = bytes;
    size_t *steps = kw_arena_alloc(&im->unit->arena, 3 * rank, sizeof *steps),
           *sizes = steps + rank, *at = sizes + rank;
    if (!from.length)
        return mlirAttributeGetNull();
    for (size_t i = rank; i--;) {
        steps[places[i]] = total;
        total *= sizes[places[i]] = mlirShapedTypeGetDimSize(type, places[i]);
    }
    if (from.length != total || kw_element_bits(type) % 8)
        return mlirAttributeGetNull();

    char *to = kw_alloc(total, 1);
    for (size_t done = 0, offset = 0; done < total; done += bytes) {
        memcpy(to + done, from.data + offset, bytes);
        for (size_t i = rank; i--; at[i] = 0) {
            offset += steps[i];
            if (++at[i] < sizes[i])
                break;
            offset -= steps[i] * sizes[i];
        }
    }
    elements = mlirDenseElementsAttrRawBufferGet(type, total, to);
    free(to);
    return elements;
}

/* Dimension i of `source` is dimension `places[i]` of the result. */
typedef struct transposition {
    kw_tensor source;
    size_t *places;
} transposition;

/* Front ends put transposes around each convolution, and most of them undo one another. */
static transposition read_transposition(kw_importer *im, kw_tensor input, MlirAttribute order) {
    size_t rank = input.sizes.count;
    size_t *own = kw_arena_alloc(&im->unit->arena, 2 * rank, sizeof *own), *joined = own + rank;
    for (size_t i = 0; i < rank; i++)
        own[mlirDenseI32ArrayGetElement(order, i)] = i;
    const transposition *earlier = kw_map_get(&im->transposes, input.value.ptr);
    if (!earlier)
        return (transposition){input, own};
    for (size_t i = 0; i < rank; i++)
        joined[i] = own[earlier->places[i]];
    return (transposition){earlier->source, joined};
}

static bool keeps_order(transposition t) {
    size_t last = 0;
    for (size_t i = 0; i < t.source.sizes.count; i++) {
        if (kw_size_is(t.source.sizes.items[i], 1))
            continue;
        if (t.places[i] < last)
            return false;
        last = t.places[i];
    }
    return true;
}

static kw_tensor transpose(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    MlirAttribute order = kw_attribute(im->op, "perms");
    size_t rank = input.sizes.count;
    kw_require_same_size(im, "the length of perms",
                         kw_size(im, mlirDenseArrayGetNumElements(order)), kw_size(im, rank));
    if (im->error)
        return input;
    transposition t = read_transposition(im, input, order);
    MlirValue *moved = kw_import_values(im, rank, (kw_values){0});
    for (size_t i = 0; i < rank; i++)
        moved[t.places[i]] = t.source.sizes.items[i];
    kw_values sizes = {moved, rank};
    if (keeps_order(t))
        return kw_tensor_reshape(im, t.source, sizes);
    MlirAttribute folded =
        transpose_constant(im, t.source, t.places, kw_tensor_type(im, input.element, sizes));
    if (folded.ptr)
        return kw_tensor_from_constant(im, folded);
    kw_tensor result = copy(im, t.source, t.places, sizes);
    kw_map_put(&im->transposes, result.value.ptr, kw_arena_copy(&im->unit->arena, &t, 1, sizeof t));
    return result;
}

static kw_tensor reverse(kw_importer *im) {
    kw_tensor input = kw_tensor_operand(im, 0);
    size_t axis = kw_tosa_axis(im, input), rank = input.sizes.count;
    if (im->error)
        return input;
    MlirValue last = kw_size_sub(im, input.sizes.items[axis], kw_size(im, 1));
    MlirValue *place = kw_import_values(im, rank, (kw_values){0});
    kw_generic generic = {.outputs = {{kw_tensor_empty(im, input.element, input.sizes)}}};
    kw_begin_generic(im, &generic);
    for (size_t i = 0; i < rank; i++)
        place[i] = kw_generic_index(im, i);
    place[axis] = kw_size_sub(im, last, place[axis]);
    return kw_end_generic(im, &generic,
                          KW_VALUES(kw_tensor_extract(im, input, (kw_values){place, rank})));
}

static MlirValue as_index(kw_importer *im, MlirValue integer) {
    return kw_build_typed(&im->b, "arith.index_cast", mlirIndexTypeGet(im->b.context),
                          KW_VALUES(integer));
}

static kw_tensor gather(kw_importer *im) {
    kw_tensor values = kw_tensor_operand(im, 0), indices = kw_tensor_operand(im, 1);
    kw_require_same_size(im, "dimension 0 of operand 2", indices.sizes.items[0],
                         values.sizes.items[0]);
    kw_values sizes =
        KW_VALUES(values.sizes.items[0], indices.sizes.items[1], values.sizes.items[2]);
    kw_generic generic = {.inputs = {{indices, "d0, d1"}},
                          .outputs = {{kw_tensor_empty(im, values.element, sizes)}}};
    kw_begin_generic(im, &generic);
    kw_values place =
        KW_VALUES(kw_generic_index(im, 0), as_index(im, *generic.in), kw_generic_index(im, 2));
    return kw_end_generic(im, &generic, KW_VALUES(kw_tensor_extract(im, values, place)));
}

static kw_tensor scatter(kw_importer *im) {
    kw_tensor values = kw_tensor_operand(im, 0), indices = kw_tensor_operand(im, 1),
              rows = kw_tensor_operand(im, 2);
    const MlirValue *sizes = rows.sizes.items;
    kw_require_same_size(im, "dimension 0 of operand 1", values.sizes.items[0], sizes[0]);
    kw_require_same_size(im, "dimension 2 of operand 1", values.sizes.items[2], sizes[2]);
    kw_require_same_size(im, "dimension 0 of operand 2", indices.sizes.items[0], sizes[0]);
    kw_require_same_size(im, "dimension 1 of operand 2", indices.sizes.items[1], sizes[1]);

    MlirValue zero = kw_size(im, 0), one = kw_size(im, 1);
    MlirValue batch = kw_begin_for(im, sizes[0], &values),
              row = kw_begin_for(im, sizes[1], &values);
    MlirValue target = as_index(im, kw_tensor_extract(im, indices, KW_VALUES(batch, row)));
    kw_tensor_box from = {KW_VALUES(batch, row, zero), KW_VALUES(one, one, sizes[2])},
                  to = {KW_VALUES(batch, target, zero), from.sizes};
    values = kw_tensor_insert(im, kw_tensor_slice(im, rows, from), values, to);
    return kw_end_for(im, kw_end_for(im, values));
}

const kw_tosa_rule kw_tosa_layout_rules[] = {
    {"tosa.const", KW_TOSA_ANY, constant},
    {"tosa.identity", KW_TOSA_ANY, identity},
    {"tosa.reshape", KW_TOSA_ANY, reshape},
    {"tosa.transpose", KW_TOSA_ANY, transpose},
    {"tosa.concat", KW_TOSA_ANY, concatenate},
    {"tosa.pad", KW_TOSA_ANY, pad},
    {"tosa.slice", KW_TOSA_ANY, slice},
    {"tosa.tile", KW_TOSA_ANY, tile},
    {"tosa.reverse", KW_TOSA_ANY, reverse},
    {"tosa.gather", KW_TOSA_ANY, gather, .ranks = "32"},
    {"tosa.scatter", KW_TOSA_ANY, scatter, .ranks = "323"},
    {0},
};
