/* Sorts and top-k. sort.mlir finds the order of each row, as indexes, and the operands are then
 * gathered in that order. Every sort is stable. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalars.h"
#include "compiler/import/templates.h"

extern const char kw_embedded_sort_mlir[];

enum {
    KEY_SHIFT = 32,
    FEWEST_FOR_RADIX = 96, /* below it, clearing and summing the counts outweighs merging */
    MOST_INSERTED = 16,
    SPARE_CANDIDATES = 8,
};

typedef struct sort {
    kw_importer *im;
    kw_tensors compared; /* the comparator takes two elements of each, in turn */
    size_t axis;
    MlirValue wanted; /* how many of each row's first elements */
    bool keeps_order; /* the comparator tells whether a pair is in order, so it holds for ties */

    kw_tensor keys;  /* or null, where the comparator must run for each pair */
    MlirValue order; /* a buffer of indexes */
    kw_values row;
} sort;

/* Whether an item is its key above its index. No two such items are equal. */
static bool packs_keys(const sort *s) {
    return s->keys.value.ptr && kw_bits_of(s->keys.element) == KEY_SHIFT;
}

static MlirValue load(const sort *s, kw_tensor tensor, MlirValue index) {
    index = kw_convert(&s->im->b, "arith.index_castui", mlirIndexTypeGet(s->im->b.context), index);
    return kw_hlo_load(s->im, tensor.value, kw_hlo_with(s->im, s->row, s->axis, index));
}

static MlirValue build_item(void *context, const MlirValue *index) {
    const sort *s = context;
    kw_builder *b = &s->im->b;
    MlirType i64 = kw_int_type(b, 64);
    MlirValue item = kw_convert(b, "arith.index_castui", i64, *index);
    if (!packs_keys(s))
        return item;
    MlirValue key = kw_convert(b, "arith.extui", i64, load(s, s->keys, *index));
    return KW_OP(b, "arith.ori", kw_with_number(b, "arith.shli", key, KEY_SHIFT), item);
}

static MlirValue run_comparator(const sort *s, MlirValue x, MlirValue y) {
    size_t count = 2 * s->compared.count;
    MlirValue *arguments = kw_import_values(s->im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++)
        arguments[i] = load(s, s->compared.items[i / 2], i % 2 ? y : x);
    return *kw_hlo_apply(s->im, 0, (kw_values){arguments, count}, (kw_values){0}).items;
}

static MlirValue build_precedes(void *context, const MlirValue *items) {
    const sort *s = context;
    kw_builder *b = &s->im->b;
    if (packs_keys(s))
        return kw_build_compare(b, "ult", items[0], items[1]);
    if (s->keys.value.ptr) {
        MlirValue first = load(s, s->keys, items[0]);
        return kw_build_compare(b, "ult", first, load(s, s->keys, items[1]));
    }
    MlirValue holds = run_comparator(s, items[0], items[1]);
    return s->keeps_order ? kw_build_compare(b, "ugt", holds, run_comparator(s, items[1], items[0]))
                          : holds;
}

static MlirValue build_emit(void *context, const MlirValue *arguments) {
    const sort *s = context;
    MlirValue index = kw_convert(&s->im->b, "arith.trunci", kw_lane_type(s->order), arguments[1]);
    kw_hlo_store(s->im, index, s->order, kw_hlo_with(s->im, s->row, s->axis, arguments[0]));
    return (MlirValue){0};
}

static const kw_template_hook hooks[] = {
    {"item", build_item}, {"precedes", build_precedes}, {"emit", build_emit}};

static void sort_row(sort *s, const kw_templates *templates, MlirValue length) {
    kw_importer *im = s->im;
    kw_builder *b = &im->b;
    bool is_whole = kw_same_int(s->wanted, length);
    MlirValue capacity = is_whole ? length
                                  : kw_size_add(im, kw_size_add(im, s->wanted, s->wanted),
                                                kw_size(im, SPARE_CANDIDATES));
    MlirValue buffer =
        kw_hlo_allocate(im, templates->type, KW_VALUES(kw_size_add(im, capacity, capacity)));
    kw_values whole = KW_VALUES(buffer, length);
    int64_t known;
    if (kw_constant_int(s->wanted, &known) && known >= 1 && known <= MOST_INSERTED) {
        kw_expand_template(im, templates, "select_by_inserting",
                           KW_VALUES(buffer, length, s->wanted));
    } else if (!is_whole) {
        kw_expand_template(im, templates, "select_first",
                           KW_VALUES(buffer, length, s->wanted, capacity));
    } else if (!packs_keys(s) || kw_constant_int(length, &known)) {
        bool by_digits = packs_keys(s) && known >= FEWEST_FOR_RADIX;
        kw_expand_template(im, templates, by_digits ? "sort_by_digits" : "sort_by_merging", whole);
    } else {
        kw_scope choice = kw_open_if(b, kw_when(kw_compare_to(b, "uge", length, FEWEST_FOR_RADIX)));
        kw_expand_template(im, templates, "sort_by_digits", whole);
        kw_otherwise(b, &choice);
        kw_expand_template(im, templates, "sort_by_merging", whole);
        kw_close(b, &choice);
    }
}

static bool read_comparator(kw_importer *im, kw_tensors compared) {
    MlirType *types = kw_arena_alloc(&im->unit->arena, 2 * compared.count, sizeof *types);
    for (size_t i = 0; i < 2 * compared.count; i++)
        types[i] = compared.items[i / 2].element;
    return kw_hlo_read_region(im, 0, (kw_types){types, 2 * compared.count},
                              KW_TYPES(kw_int_type(&im->b, 1)));
}

/* Gives, as i32, the index of the element that belongs at each place. */
static kw_tensor find_order(sort *s) {
    kw_importer *im = s->im;
    kw_values sizes = s->compared.items->sizes;
    MlirValue length = sizes.items[s->axis];
    kw_require_at_most(im, length, kw_size(im, INT32_MAX), "cannot sort 2^31 elements in a row");
    kw_require_at_most(im, s->wanted, length, "is asked for more elements than there are");
    kw_templates templates = {kw_embedded_sort_mlir, "!item", kw_int_type(&im->b, 64), hooks, s,
                              .in_bounds = true};
    if (!read_comparator(im, s->compared) || !kw_templates_parse(im, &templates))
        return (kw_tensor){0};

    s->keys = kw_hlo_sort_keys(im, s->compared);
    sizes = kw_hlo_with(im, sizes, s->axis, s->wanted);
    s->order = kw_hlo_allocate(im, kw_int_type(&im->b, 32), sizes);
    kw_builder after =
        kw_hlo_begin_parallel(im, kw_hlo_with(im, sizes, s->axis, kw_size(im, 1)), &s->row);
    sort_row(s, &templates, length);
    im->b = after;
    kw_templates_destroy(&templates);
    return kw_hlo_to_tensor(im, s->order, sizes);
}

/* Whether each element is its own index along `axis`, as in what an argsort carries along. */
static bool is_iota(kw_tensor tensor, size_t axis) {
    MlirOperation op = kw_definer(tensor.value);
    if (!kw_op_is(op, "linalg.generic") || mlirOperationGetNumOperands(op) != 1 ||
        !mlirAffineMapIsIdentity(kw_indexing_map(op, 0)))
        return false;
    MlirOperation cast = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(op)), 0));
    if (!kw_op_is(cast, "arith.index_cast"))
        return false;
    MlirOperation index = kw_definer(kw_operand(cast, 0));
    return kw_op_is(index, "linalg.index") && kw_int_attribute(index, "dim") == (int64_t)axis &&
           mlirOperationGetParentOperation(index).ptr == op.ptr;
}

static kw_tensor gather(sort *s, kw_tensor tensor, kw_tensor order) {
    kw_importer *im = s->im;
    kw_generic copy = {.inputs = {{order}},
                       .outputs = {{kw_tensor_empty(im, tensor.element, order.sizes)}}};
    kw_begin_generic(im, &copy);
    s->row = kw_hlo_point(im, order.sizes.count);
    MlirValue element = is_iota(tensor, s->axis)
                            ? kw_convert_scalar(&im->b, *copy.in, true, tensor.element)
                            : load(s, tensor, *copy.in);
    return kw_end_generic(im, &copy, KW_VALUES(element));
}

/* How far along `axis` a slice reads, or INT64_MAX if that is not known. */
static int64_t reach_of(MlirOperation slice, size_t axis) {
    static const char *const lists[] = {"static_offsets", "static_sizes", "static_strides"};
    int64_t box[KW_COUNT(lists)];
    for (size_t i = 0; i < KW_COUNT(lists); i++) {
        if (!kw_op_is(slice, "tensor.extract_slice"))
            return INT64_MAX;
        box[i] = mlirDenseI64ArrayGetElement(kw_attribute(slice, lists[i]), axis);
        if (box[i] < 0 || box[i] > INT32_MAX)
            return INT64_MAX;
    }
    return box[0] + box[1] * KW_MAX(box[2], 1);
}

/* Both frameworks write a top-k as a sort, and slices of its results. */
static MlirValue count_wanted(kw_importer *im, size_t axis, MlirValue length) {
    int64_t most = 0, known = INT32_MAX;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(im->op); i++)
        KW_EACH_USE (use, mlirOperationGetResult(im->op, i))
            most = KW_MAX(most, reach_of(mlirOpOperandGetOwner(use), axis));
    bool is_static = kw_constant_int(length, &known);
    if (most > KW_MAX(known / 16, KW_MIN(known, MOST_INSERTED)))
        return length;
    return is_static ? kw_size(im, most) : kw_size_min(im, kw_size(im, most), length);
}

static void sort_operands(kw_importer *im, bool keeps_order) {
    size_t count = mlirOperationGetNumOperands(im->op);
    if (!kw_hlo_expect_counts(im, KW_MAX(count, 1), KW_MAX(count, 1)))
        return;
    sort s = {im, kw_hlo_operands(im, 0, count), .keeps_order = keeps_order};
    kw_values sizes = s.compared.items->sizes;
    s.axis = kw_hlo_axis(im, "dimension", sizes.count);
    for (size_t i = 0; i < count; i++)
        kw_hlo_expect(im, kw_rank_of(mlirOperationGetResult(im->op, i)) == (intptr_t)sizes.count,
                      "needs results of its operands' rank");
    if (im->error)
        return;
    s.wanted = count_wanted(im, s.axis, sizes.items[s.axis]);
    kw_tensor order = find_order(&s);
    for (size_t i = 0; i < count && !im->error; i++) {
        MlirValue old = mlirOperationGetResult(im->op, i);
        if (!mlirValueGetFirstUse(old).ptr)
            continue;
        kw_tensor sorted = gather(&s, s.compared.items[i], order);
        if (kw_same_int(s.wanted, sizes.items[s.axis]))
            kw_tensor_replace(im, i, sorted);
        else
            mlirValueReplaceAllUsesOfWith(old, sorted.value);
    }
}

void kw_hlo_sort(kw_importer *im) {
    sort_operands(im, false);
}

void kw_tm_sort(kw_importer *im) {
    sort_operands(im, true);
}

/* The operands are the values, perhaps their indexes, and two outputs that give only the shape. */
void kw_tm_topk(kw_importer *im) {
    size_t inputs = mlirOperationGetNumOperands(im->op) == 4 ? 2 : 1;
    if (!kw_hlo_expect_counts(im, inputs + 2, 2))
        return;
    kw_tensors given = kw_hlo_operands(im, 0, inputs), outputs = kw_hlo_operands(im, inputs, 2);
    kw_values sizes = given.items->sizes, wanted = outputs.items->sizes;
    sort s = {im, {given.items, 1}, kw_hlo_axis(im, "dimension", sizes.count)};
    if (!kw_hlo_expect(im, wanted.count == sizes.count, "needs outputs of its input's rank") ||
        !kw_hlo_expect(im, mlirTypeIsAInteger(outputs.items[1].element), "gives integer indexes"))
        return;
    s.wanted = wanted.items[s.axis];
    kw_hlo_expect_sizes(im, "the outputs", wanted, kw_hlo_with(im, sizes, s.axis, s.wanted));
    kw_tensor order = find_order(&s);
    if (im->error)
        return;
    kw_tensor_replace(im, 0, gather(&s, given.items[0], order));
    if (inputs == 2) {
        kw_tensor_replace(im, 1, gather(&s, given.items[1], order));
        return;
    }
    MlirType type = outputs.items[1].element;
    kw_generic cast = kw_begin_elementwise(im, &order, 1, type);
    kw_tensor_replace(
        im, 1,
        kw_end_generic(im, &cast, KW_VALUES(kw_convert_scalar(&im->b, *cast.in, true, type))));
}
