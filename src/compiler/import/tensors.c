#include "compiler/import/tensors.h"

#include "compiler/import/scalars.h"

static int64_t static_size(MlirValue size) {
    int64_t number;
    return kw_constant_int(size, &number) && number >= 0 ? number : KW_DYNAMIC;
}

MlirType kw_tensor_type(kw_importer *im, MlirType element, kw_values sizes) {
    int64_t *shape = kw_arena_alloc(&im->unit->arena, sizes.count, sizeof *shape);
    for (size_t i = 0; i < sizes.count; i++)
        shape[i] = static_size(sizes.items[i]);
    return mlirRankedTensorTypeGet(sizes.count, shape, element, mlirAttributeGetNull());
}

static kw_values lasting(kw_importer *im, kw_values values) {
    return (kw_values){kw_import_values(im, values.count, values), values.count};
}

MlirValue kw_tensor_cast(kw_importer *im, MlirValue value, MlirType type) {
    if (mlirTypeEqual(mlirValueGetType(value), type))
        return value;
    bool sparse = kw_is_sparse(type) || kw_is_sparse(mlirValueGetType(value));
    return kw_build_typed(&im->b, sparse ? "sparse_tensor.convert" : "tensor.cast", type,
                          KW_VALUES(value));
}

/* The same tensor, with sizes that are known to equal its own. */
static kw_tensor with_sizes(kw_importer *im, kw_tensor tensor, kw_values sizes) {
    MlirType type = kw_tensor_type(im, tensor.element, sizes);
    return (kw_tensor){kw_tensor_cast(im, tensor.value, type), tensor.element, lasting(im, sizes)};
}

static bool is_cast(MlirValue value) {
    return kw_op_is(kw_definer(value), "tensor.cast");
}

bool kw_rank_is_known(MlirValue value) {
    return mlirTypeIsARankedTensor(mlirValueGetType(value)) ||
           (is_cast(value) && kw_rank_is_known(kw_operand(kw_definer(value), 0)));
}

/* A cast's result has the static sizes of both its types. */
static kw_tensor read_cast(kw_importer *im, MlirValue value, kw_tensor source) {
    MlirType type = mlirValueGetType(value);
    if (!mlirShapedTypeHasRank(type))
        return source;
    if (mlirShapedTypeGetRank(type) != (int64_t)source.sizes.count) {
        kw_import_refuse(im, "takes a tensor that was cast to another rank than its own");
        return source;
    }
    MlirValue *sizes = kw_import_values(im, source.sizes.count, source.sizes);
    for (size_t i = 0; i < source.sizes.count; i++)
        if (mlirShapedTypeIsStaticDim(type, i))
            sizes[i] = kw_build_dim(&im->b, value, i);
    source.sizes.items = sizes;
    if (mlirTypeEqual(type, kw_tensor_type(im, source.element, source.sizes)))
        source.value = value;
    return with_sizes(im, source, source.sizes);
}

static kw_tensor read_tensor(kw_importer *im, MlirValue value) {
    if (is_cast(value) && kw_rank_is_known(kw_operand(kw_definer(value), 0)))
        return read_cast(im, value, kw_tensor_of(im, kw_operand(kw_definer(value), 0)));
    MlirType type = mlirValueGetType(value);
    size_t rank = mlirShapedTypeGetRank(type);
    MlirValue *sizes = kw_import_values(im, rank, (kw_values){0});
    for (size_t i = 0; i < rank; i++)
        sizes[i] = kw_build_dim(&im->b, value, i);
    return (kw_tensor){value, kw_element_of(type), {sizes, rank}};
}

static void remember(kw_importer *im, kw_tensor tensor, MlirValue value) {
    kw_map_put(&im->tensors, value.ptr, kw_arena_copy(&im->unit->arena, &tensor, 1, sizeof tensor));
}

/* What is built there serves every use of the value. */
static kw_builder after_definition(const kw_importer *im, MlirValue value) {
    kw_builder b = mlirValueIsAOpResult(value)
                       ? kw_build_after(kw_definer(value))
                       : kw_build_at_start(mlirBlockArgumentGetOwner(value), im->b.location);
    b.location = im->b.location;
    return b;
}

kw_tensor kw_tensor_of(kw_importer *im, MlirValue value) {
    const kw_tensor *known = kw_map_get(&im->tensors, value.ptr);
    if (known)
        return *known;
    kw_builder here = im->b;
    im->b = after_definition(im, value);
    kw_tensor tensor = read_tensor(im, value);
    im->b = here;
    remember(im, tensor, value);
    return tensor;
}

kw_tensor kw_tensor_operand(kw_importer *im, intptr_t index) {
    return kw_tensor_of(im, kw_operand(im->op, index));
}

void kw_tensor_replace(kw_importer *im, intptr_t result, kw_tensor tensor) {
    MlirValue old = mlirOperationGetResult(im->op, result);
    MlirType type = mlirValueGetType(old);
    bool ranked = mlirShapedTypeHasRank(type);
    if (!mlirTypeEqual(kw_element_of(type), tensor.element))
        kw_import_refuse(im, "cannot give elements of this type from those of its operands");
    if (ranked)
        kw_require_same_size(im, "the rank of the result", kw_size(im, mlirShapedTypeGetRank(type)),
                             kw_size(im, tensor.sizes.count));
    for (size_t i = 0; ranked && !im->error && i < tensor.sizes.count; i++)
        if (mlirShapedTypeIsStaticDim(type, i))
            kw_require_same_size(
                im, kw_arena_format(&im->unit->arena, "dimension %zu of the result", i),
                kw_build_dim(&im->b, old, i), tensor.sizes.items[i]);
    if (im->error)
        return;
    if (!kw_map_get(&im->tensors, tensor.value.ptr))
        remember(im, tensor, tensor.value);
    mlirValueReplaceAllUsesOfWith(old, kw_tensor_cast(im, tensor.value, type));
}

MlirAttribute kw_tensor_constant(kw_tensor tensor) {
    MlirOperation op = kw_definer(tensor.value);
    return kw_op_is(op, "arith.constant") ? kw_attribute(op, "value") : mlirAttributeGetNull();
}

kw_tensor kw_tensor_from_constant(kw_importer *im, MlirAttribute elements) {
    return kw_tensor_of(im, kw_constant(&im->b, elements));
}

MlirValue kw_tensor_extract(kw_importer *im, kw_tensor tensor, kw_values indices) {
    MlirValue *operands = kw_import_values(im, 1 + indices.count, KW_VALUES(tensor.value));
    for (size_t i = 0; i < indices.count; i++)
        operands[1 + i] = indices.items[i];
    MlirValue element = kw_build_typed(&im->b, "tensor.extract", tensor.element,
                                       (kw_values){operands, 1 + indices.count});
    return kw_change_sign(&im->b, element, kw_signless_type(tensor.element));
}

MlirValue kw_tensor_item(kw_importer *im, kw_tensor tensor) {
    MlirAttribute elements = kw_tensor_constant(tensor);
    if (elements.ptr && mlirAttributeIsADenseElements(elements) &&
        mlirDenseElementsAttrIsSplat(elements)) {
        MlirAttribute item = mlirDenseElementsAttrGetSplatValue(elements);
        if (kw_is_unsigned_type(tensor.element))
            return kw_build_int(&im->b, kw_signless_type(tensor.element),
                                (int64_t)mlirIntegerAttrGetValueUInt(item));
        return KW_BUILD_VALUE(&im->b, "arith.constant", .results = KW_TYPES(tensor.element),
                              .attributes = {{"value", item}});
    }
    /* It is read once, outside the body of any generic that is being built. */
    kw_builder here = im->b;
    MlirOperation holder = mlirBlockGetParentOperation(here.block);
    if (!here.before.ptr && kw_op_is(holder, "linalg.generic"))
        im->b = kw_build_before(holder);
    MlirValue *origin = kw_import_values(im, tensor.sizes.count, (kw_values){0});
    for (size_t i = 0; i < tensor.sizes.count; i++)
        origin[i] = kw_size(im, 0);
    MlirValue item = kw_tensor_extract(im, tensor, (kw_values){origin, tensor.sizes.count});
    im->b = here;
    return item;
}

/* MLIR's mixed lists: constants go in the attribute, and other values join `operands`. */
static MlirAttribute split_list(kw_importer *im, kw_values list, kw_value_list *operands) {
    int64_t *numbers = kw_arena_alloc(&im->unit->arena, list.count, sizeof *numbers);
    for (size_t i = 0; i < list.count; i++) {
        numbers[i] = static_size(list.items[i]);
        if (mlirShapedTypeIsDynamicSize(numbers[i]))
            kw_vec_push(operands, list.items[i]);
    }
    return mlirDenseI64ArrayGet(im->b.context, list.count, numbers);
}

/* Builds `form` with `operands`, which it consumes, and a result of these sizes. */
static kw_tensor build_tensor(kw_importer *im, kw_op_form form, kw_value_list *operands,
                              MlirType element, kw_values sizes) {
    MlirType type = kw_tensor_type(im, element, sizes);
    form.operands = (kw_values){operands->items, operands->count};
    form.results = (kw_types){&type, 1};
    MlirValue value = mlirOperationGetResult(kw_build(&im->b, &form), 0);
    kw_vec_destroy(operands);
    return (kw_tensor){value, element, lasting(im, sizes)};
}

kw_tensor kw_tensor_empty(kw_importer *im, MlirType element, kw_values sizes) {
    kw_value_list operands = {0};
    split_list(im, sizes, &operands);
    return build_tensor(im, (kw_op_form){"tensor.empty"}, &operands, element, sizes);
}

kw_tensor kw_tensor_fill(kw_importer *im, MlirValue scalar, kw_values sizes) {
    MlirType element = mlirValueGetType(scalar);
    kw_tensor tensor = kw_tensor_empty(im, element, sizes);
    MlirAttribute segments = mlirDenseI32ArrayGet(im->b.context, 2, (int32_t[]){1, 1});
    MlirOperation fill = KW_BUILD(&im->b, "linalg.fill", KW_VALUES(scalar, tensor.value),
                                  KW_TYPES(mlirValueGetType(tensor.value)),
                                  {{"operandSegmentSizes", segments}}, .regions = 1);
    kw_builder body =
        kw_build_at_end(kw_add_block(fill, 0, KW_TYPES(element, element)), im->b.location);
    KW_BUILD(&body, "linalg.yield", KW_VALUES(mlirBlockGetArgument(body.block, 0)));
    tensor.value = mlirOperationGetResult(fill, 0);
    return tensor;
}

/* One side of a reshape: its dimensions, in groups that each match a group of the other side. */
typedef struct grouping {
    kw_values sizes;
    size_t next;
    kw_value_list products;
    kw_text groups;
} grouping;

static bool has_more(const grouping *g) {
    return g->next < g->sizes.count;
}

static void take_dimension(kw_importer *im, grouping *g, bool opens_group) {
    MlirValue size = g->sizes.items[g->next];
    kw_text_printf(&g->groups, "%s%zu", !g->next ? "[" : opens_group ? "], [" : ", ", g->next);
    g->next++;
    if (opens_group) {
        kw_vec_push(&g->products, size);
    } else {
        MlirValue *product = &g->products.items[g->products.count - 1];
        *product = kw_size_mul(im, *product, size);
    }
}

/* Finds the smallest groups, since the schedules fuse through a reshape that keeps dimensions. */
static void match_groups(kw_importer *im, grouping *a, grouping *b) {
    bool matched = true;
    while (matched && has_more(a) && has_more(b)) {
        take_dimension(im, a, true);
        take_dimension(im, b, true);
        MlirValue *left = &a->products.items[a->products.count - 1],
                  *right = &b->products.items[b->products.count - 1];
        while (!(matched = kw_same_int(*left, *right))) {
            int64_t x = INT64_MAX, y = INT64_MAX;
            bool knows_left = kw_constant_int(*left, &x), knows_right = kw_constant_int(*right, &y);
            grouping *smaller = x < y ? a : b;
            if (!has_more(smaller) || (!(knows_left && knows_right) && KW_MIN(x, y) != 1))
                break;
            take_dimension(im, smaller, false);
        }
    }
    while (a->next && has_more(a))
        take_dimension(im, a, false);
    while (b->next && has_more(b))
        take_dimension(im, b, false);
}

static kw_tensor regroup(kw_importer *im, kw_tensor tensor, const char *name, grouping *g,
                         kw_values sizes) {
    kw_value_list operands = {0};
    kw_vec_push(&operands, tensor.value);
    kw_op_form form = {
        name, .attributes = {{"reassociation",
                              kw_parse_attribute(im->b.context, "[%s%s]",
                                                 kw_text_string(&g->groups), g->next ? "]" : "")}}};
    if (sizes.count > tensor.sizes.count) {
        form.attributes[1].name = "static_output_shape";
        form.attributes[1].value = split_list(im, sizes, &operands);
    }
    return build_tensor(im, form, &operands, tensor.element, sizes);
}

static kw_values ones(kw_importer *im, size_t count) {
    MlirValue *values = kw_import_values(im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++)
        values[i] = kw_size(im, 1);
    return (kw_values){values, count};
}

kw_tensor kw_tensor_reshape(kw_importer *im, kw_tensor tensor, kw_values sizes) {
    MlirAttribute elements = kw_tensor_constant(tensor);
    MlirType type = kw_tensor_type(im, tensor.element, sizes);
    if (im->error)
        return (kw_tensor){tensor.value, tensor.element, lasting(im, sizes)};
    if (elements.ptr && mlirAttributeIsADenseElements(elements) &&
        mlirShapedTypeHasStaticShape(type))
        return kw_tensor_from_constant(im, mlirDenseElementsAttrReshapeGet(elements, type));

    /* Only dimensions that are statically one can be dropped, or made from nothing. */
    if (!sizes.count)
        tensor = with_sizes(im, tensor, ones(im, tensor.sizes.count));
    if (!tensor.sizes.count)
        sizes = ones(im, sizes.count);
    grouping from = {tensor.sizes}, to = {sizes};
    match_groups(im, &from, &to);
    if (from.products.count < from.sizes.count)
        tensor = regroup(im, tensor, "tensor.collapse_shape", &from,
                         (kw_values){from.products.items, from.products.count});
    tensor = with_sizes(im, tensor, (kw_values){to.products.items, to.products.count});
    if (to.products.count < sizes.count)
        tensor = regroup(im, tensor, "tensor.expand_shape", &to, sizes);
    kw_vec_destroy(&from.products);
    kw_vec_destroy(&to.products);
    kw_text_destroy(&from.groups);
    kw_text_destroy(&to.groups);
    return tensor;
}

kw_tensor kw_tensor_pad(kw_importer *im, kw_tensor tensor, const MlirValue *padding,
                        MlirValue scalar) {
    size_t rank = tensor.sizes.count;
    MlirValue *low = kw_import_values(im, 3 * rank, (kw_values){0}), *high = low + rank,
              *sizes = high + rank;
    bool pads = false;
    for (size_t i = 0; i < rank; i++) {
        low[i] = padding[2 * i];
        high[i] = padding[2 * i + 1];
        sizes[i] = kw_size_add(im, tensor.sizes.items[i], kw_size_add(im, low[i], high[i]));
        pads |= !kw_size_is(low[i], 0) || !kw_size_is(high[i], 0);
    }
    if (!pads)
        return tensor;

    scalar = kw_change_sign(&im->b, scalar, tensor.element);
    kw_value_list operands = {0};
    kw_vec_push(&operands, tensor.value);
    MlirAttribute static_low = split_list(im, (kw_values){low, rank}, &operands);
    int32_t lows = (int32_t)operands.count - 1;
    MlirAttribute static_high = split_list(im, (kw_values){high, rank}, &operands);
    int32_t segments[] = {1, lows, (int32_t)operands.count - 1 - lows};
    kw_op_form form = {
        "tensor.pad", .regions = 1,
        .attributes = {{"static_low", static_low},
                       {"static_high", static_high},
                       {"operandSegmentSizes", mlirDenseI32ArrayGet(im->b.context, 3, segments)}}};
    tensor = build_tensor(im, form, &operands, tensor.element, (kw_values){sizes, rank});
    kw_builder body =
        kw_build_at_end(kw_add_block(kw_definer(tensor.value), 0, (kw_types){0}), im->b.location);
    for (size_t i = 0; i < rank; i++)
        mlirBlockAddArgument(body.block, mlirIndexTypeGet(body.context), body.location);
    KW_BUILD(&body, "tensor.yield", KW_VALUES(scalar));
    return tensor;
}

/* An operation on `tensors` and a box, whose result is `like`. */
static kw_tensor build_on_box(kw_importer *im, const char *name, kw_values tensors,
                              kw_tensor_box box, kw_tensor like) {
    static const char *const names[] = {"static_offsets", "static_sizes", "static_strides"};
    kw_values lists[] = {box.offsets, box.sizes,
                         box.strides.count ? box.strides : ones(im, box.sizes.count)};
    kw_op_form form = {name};
    kw_value_list operands = {0};
    int32_t segments[] = {1, 1, 0, 0, 0};
    KW_EACH (tensor, &tensors)
        kw_vec_push(&operands, *tensor);
    for (size_t i = 0; i < KW_COUNT(lists); i++) {
        size_t before = operands.count;
        form.attributes[i].name = names[i];
        form.attributes[i].value = split_list(im, lists[i], &operands);
        segments[tensors.count + i] = (int32_t)(operands.count - before);
    }
    form.attributes[3].name = "operandSegmentSizes";
    form.attributes[3].value = mlirDenseI32ArrayGet(im->b.context, tensors.count + 3, segments);
    return build_tensor(im, form, &operands, like.element, like.sizes);
}

kw_tensor kw_tensor_slice(kw_importer *im, kw_tensor tensor, kw_tensor_box box) {
    return build_on_box(im, "tensor.extract_slice", KW_VALUES(tensor.value), box,
                        (kw_tensor){.element = tensor.element, .sizes = box.sizes});
}

kw_tensor kw_tensor_insert(kw_importer *im, kw_tensor part, kw_tensor whole, kw_tensor_box box) {
    return build_on_box(im, "tensor.insert_slice",
                        KW_VALUES(with_sizes(im, part, box.sizes).value, whole.value), box, whole);
}
