/* Scans, in one pass. The inputs are seen as [outer, length, inner], and the inner loop is the one
 * that vectorizes. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalars.h"

enum { OUTER, ALONG, INNER };

typedef struct scanning {
    kw_importer *im;
    const kw_scan *scan;
    kw_tensors inputs; /* of rank 3 */
    MlirValue *outputs;
    const char *plain; /* the combiner, if it is only a sum or product of floats, */
    MlirType wide;     /* which then runs in this type */
    MlirValue outer;
} scanning;

/* A running sum stalls once it is large beside its terms, which XLA's tree and PyTorch's wider sums
 * both avoid. */
static void choose_precision(scanning *s) {
    MlirBlock block = kw_body(s->im->op);
    MlirOperation op = kw_definer(kw_operand(mlirBlockGetTerminator(block), 0));
    if (s->inputs.count != 1 || !kw_op_is(op, "arith.addf arith.mulf"))
        return;
    MlirValue x = mlirBlockGetArgument(block, 0), y = mlirBlockGetArgument(block, 1);
    if (!(kw_operand(op, 0).ptr == x.ptr && kw_operand(op, 1).ptr == y.ptr) &&
        !(kw_operand(op, 0).ptr == y.ptr && kw_operand(op, 1).ptr == x.ptr))
        return;
    MlirType element = s->inputs.items->element;
    s->plain = kw_op_name(op);
    s->wide = mlirTypeIsAF32(element) ? mlirF64TypeGet(s->im->b.context) : kw_working_type(element);
}

/* Combines one element of each input with `before`, which may be empty, and stores the outcome. */
static kw_values take_step(const scanning *s, MlirValue step, MlirValue inner, kw_values before) {
    kw_importer *im = s->im;
    kw_builder *b = &im->b;
    size_t count = s->inputs.count;
    if (s->scan->backward)
        step = kw_size_sub(im, kw_size_sub(im, s->inputs.items->sizes.items[ALONG], kw_size(im, 1)),
                           step);
    kw_values at = KW_VALUES(s->outer, step, inner);
    MlirValue *elements = kw_import_values(im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++)
        elements[i] = kw_hlo_load(im, s->inputs.items[i].value, at);

    kw_values after = {elements, count};
    if (s->plain) {
        *elements = kw_convert_scalar(b, *elements, false, s->wide);
        if (before.count)
            *elements =
                KW_OP(b, s->plain, kw_convert_scalar(b, *before.items, false, s->wide), *elements);
    } else if (before.count) {
        after = s->scan->backward ? kw_hlo_apply(im, 0, after, before)
                                  : kw_hlo_apply(im, 0, before, after);
    }
    for (size_t i = 0; i < count; i++)
        kw_hlo_store(im, kw_convert_scalar(b, after.items[i], false, s->inputs.items[i].element),
                     s->outputs[i], at);
    return after;
}

static void scan_in_registers(const scanning *s, MlirValue later_steps) {
    kw_importer *im = s->im;
    size_t count = s->inputs.count;
    MlirValue zero = kw_size(im, 0), one = kw_size(im, 1);
    MlirValue *state = kw_import_values(im, count, take_step(s, zero, zero, s->scan->seeds));
    kw_scope loop = kw_open_for(&im->b, later_steps, one, (kw_carried){state, count});
    kw_values next =
        take_step(s, kw_size_add(im, loop.index.value, one), zero, (kw_values){state, count});
    memcpy(state, next.items, count * sizeof *state);
    kw_close(&im->b, &loop);
}

/* One step for each inner index. The first starts from the seeds, and the others from `state`. */
static void sweep(const scanning *s, MlirValue step, const MlirValue *state) {
    kw_importer *im = s->im;
    size_t count = s->inputs.count;
    kw_scope loop =
        kw_open_for(&im->b, s->inputs.items->sizes.items[INNER], kw_size(im, 1), KW_NOTHING);
    kw_values at = KW_VALUES(loop.index.value), before = s->scan->seeds;
    if (!kw_size_is(step, 0)) {
        MlirValue *loaded = kw_import_values(im, count, (kw_values){0});
        for (size_t i = 0; i < count; i++)
            loaded[i] = kw_hlo_load(im, state[i], at);
        before = (kw_values){loaded, count};
    }
    kw_values after = take_step(s, step, loop.index.value, before);
    for (size_t i = 0; i < count; i++)
        kw_hlo_store(im, after.items[i], state[i], at);
    kw_close(&im->b, &loop);
}

static void scan_in_memory(const scanning *s, MlirValue later_steps) {
    kw_importer *im = s->im;
    MlirValue *state = kw_import_values(im, s->inputs.count, (kw_values){0});
    for (size_t i = 0; i < s->inputs.count; i++)
        state[i] = kw_hlo_allocate(im, s->plain ? s->wide : s->inputs.items[i].element,
                                   KW_VALUES(s->inputs.items->sizes.items[INNER]));
    sweep(s, kw_size(im, 0), state);
    kw_scope loop = kw_open_for(&im->b, later_steps, kw_size(im, 1), KW_NOTHING);
    sweep(s, kw_size_add(im, loop.index.value, kw_size(im, 1)), state);
    kw_close(&im->b, &loop);
}

kw_tensors kw_hlo_scan(kw_importer *im, const kw_scan *scan) {
    size_t count = scan->inputs.count;
    kw_values given = scan->inputs.items->sizes;
    if (kw_hlo_is_empty(given))
        return scan->inputs;
    MlirValue length = given.items[scan->axis];
    kw_values sizes = KW_VALUES(kw_hlo_product(im, given, 0, scan->axis), length,
                                kw_hlo_product(im, given, scan->axis + 1, given.count));
    scanning s = {im, scan, kw_hlo_new_tensors(im, count),
                  kw_import_values(im, count, (kw_values){0})};
    for (size_t i = 0; i < count; i++) {
        s.inputs.items[i] = kw_tensor_reshape(im, scan->inputs.items[i], sizes);
        s.outputs[i] = kw_hlo_allocate(im, s.inputs.items[i].element, sizes);
    }
    choose_precision(&s);

    /* No row has a first step if they are empty. */
    MlirValue rows = kw_size_mul(im, sizes.items[OUTER], kw_size_min(im, length, kw_size(im, 1)));
    kw_values point;
    kw_builder after = kw_hlo_begin_parallel(im, KW_VALUES(rows), &point);
    s.outer = *point.items;
    (kw_size_is(sizes.items[INNER], 1) ? scan_in_registers : scan_in_memory)(
        &s, kw_size_sub(im, length, kw_size(im, 1)));
    im->b = after;

    kw_tensors results = kw_hlo_new_tensors(im, count);
    for (size_t i = 0; i < count; i++)
        results.items[i] = kw_tensor_reshape(im, kw_hlo_to_tensor(im, s.outputs[i], sizes), given);
    return results;
}

/* `seed`, which has one element along `axis`, followed by `tensor`; and of that, `count` elements
 * from `first` on. */
static kw_tensor slice_after_seed(kw_importer *im, kw_tensor seed, kw_tensor tensor, size_t axis,
                                  MlirValue first, MlirValue count) {
    size_t rank = tensor.sizes.count;
    MlirValue *zeros = kw_import_values(im, rank, (kw_values){0}), one = kw_size(im, 1);
    for (size_t i = 0; i < rank; i++)
        zeros[i] = kw_size(im, 0);
    kw_values origin = {zeros, rank};
    MlirValue longer = kw_size_add(im, tensor.sizes.items[axis], one);
    kw_tensor both =
        kw_tensor_empty(im, tensor.element, kw_hlo_with(im, tensor.sizes, axis, longer));
    both = kw_tensor_insert(im, seed, both, (kw_tensor_box){origin, seed.sizes});
    both = kw_tensor_insert(im, tensor, both,
                            (kw_tensor_box){kw_hlo_with(im, origin, axis, one), tensor.sizes});
    return kw_tensor_slice(im, both,
                           (kw_tensor_box){kw_hlo_with(im, origin, axis, first),
                                           kw_hlo_with(im, tensor.sizes, axis, count)});
}

/* The operands are the input, an output that gives only the shape, and an accumulator. An exclusive
 * scan starts with that, and the second result is the last of the first. */
void kw_tm_scan(kw_importer *im) {
    if (!kw_hlo_expect_counts(im, 3, 2))
        return;
    kw_tensor input = *kw_hlo_operands(im, 0, 2).items, accumulator = kw_tensor_operand(im, 2);
    size_t rank = input.sizes.count, axis = kw_hlo_axis(im, "dimension", rank);
    kw_scan scan = {{&input, 1}, axis};
    if (!kw_hlo_read_combiner(im, 0, scan.inputs))
        return;
    MlirValue length = input.sizes.items[axis], *others = kw_import_values(im, rank, input.sizes);
    memmove(others + axis, others + axis + 1, (rank - axis - 1) * sizeof *others);
    kw_hlo_expect_sizes(im, "the accumulator", accumulator.sizes, (kw_values){others, rank - 1});
    bool is_inclusive = kw_hlo_flag(im, "inclusive"),
         gives_last = mlirValueGetFirstUse(mlirOperationGetResult(im->op, 1)).ptr;
    if (!kw_hlo_expect(im, mlirTypeEqual(accumulator.element, input.element),
                       "needs an accumulator with its input's type of element"))
        return;

    if (kw_hlo_is_empty(input.sizes)) {
        kw_hlo_replace(im, (kw_tensors){(kw_tensor[]){input, accumulator}, 2});
        return;
    }
    kw_tensor seed = {0};
    if (!is_inclusive || gives_last)
        seed =
            kw_tensor_reshape(im, accumulator, kw_hlo_with(im, input.sizes, axis, kw_size(im, 1)));
    if (!is_inclusive)
        input = slice_after_seed(im, seed, input, axis, kw_size(im, 0), length);
    kw_tensor result = *kw_hlo_scan(im, &scan).items;
    kw_tensor_replace(im, 0, result);
    if (gives_last)
        kw_tensor_replace(
            im, 1,
            kw_tensor_reshape(im, slice_after_seed(im, seed, result, axis, length, kw_size(im, 1)),
                              accumulator.sizes));
}
