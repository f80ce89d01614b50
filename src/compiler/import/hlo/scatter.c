/* Scatters. Each vector of indexes places a window of the updates in the targets, and the windows
 * are combined with them one after another, in place. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/in_bounds.h"
#include "compiler/import/scalars.h"

enum { NONE = -1 };

/* What an index outside the targets does. */
typedef enum outside {
    DROPS_ELEMENTS, /* by StableHLO's specification */
    DROPS_WINDOW,   /* in XLA, which JAX relies on */
    FAILS,
} outside;

/* What is added up to give the index along one axis of the targets. Each may be NONE. */
typedef struct target_axis {
    int64_t component;     /* of the vector of indexes */
    int64_t batch, window; /* dimensions of the updates */
} target_axis;

typedef struct scatter {
    kw_tensors targets, updates;
    kw_tensor indices;
    target_axis *axes;
    int64_t *index_dims; /* for each dimension of `indices`, the updates'; NONE for the vector's */
    outside outside;
    intptr_t region;
    bool is_unsigned, takes_update_first;
} scatter;

static scatter describe(kw_importer *im, kw_tensors targets, kw_tensor indices,
                        kw_tensors updates) {
    scatter s = {targets, updates, indices};
    size_t rank = targets.items->sizes.count;
    s.axes = kw_arena_alloc(&im->unit->arena, rank, sizeof *s.axes);
    for (size_t i = 0; i < rank; i++)
        s.axes[i] = (target_axis){NONE, NONE, NONE};
    s.index_dims = kw_arena_alloc(&im->unit->arena, indices.sizes.count, sizeof *s.index_dims);
    for (size_t i = 0; i < indices.sizes.count; i++)
        s.index_dims[i] = NONE;
    return s;
}

static MlirValue load_start(kw_importer *im, const scatter *s, int64_t component,
                            const MlirValue *point) {
    size_t rank = s->indices.sizes.count;
    MlirValue *at = kw_import_values(im, rank, (kw_values){0});
    for (size_t i = 0; i < rank; i++)
        at[i] = s->index_dims[i] == NONE ? kw_size(im, component) : point[s->index_dims[i]];
    MlirValue start = kw_hlo_load(im, s->indices.value, (kw_values){at, rank});
    if (s->is_unsigned && kw_bits_of(s->indices.element) == 64)
        start = kw_with_number(&im->b, "arith.minui", start, INT64_MAX);
    return kw_convert(&im->b, s->is_unsigned ? "arith.index_castui" : "arith.index_cast",
                      mlirIndexTypeGet(im->b.context), start);
}

/* The part of a window that is written, along one axis. */
typedef struct extent {
    MlirValue start, skipped, count;
} extent;

static extent place_window(kw_importer *im, const scatter *s, size_t axis, const MlirValue *point) {
    const target_axis *a = &s->axes[axis];
    MlirValue zero = kw_size(im, 0), size = s->targets.items->sizes.items[axis],
              length =
                  a->window == NONE ? kw_size(im, 1) : s->updates.items->sizes.items[a->window];
    if (a->component == NONE && a->batch != NONE)
        return (extent){point[a->batch], zero, length};
    if (a->component == NONE)
        return (extent){zero, zero, s->outside == FAILS ? length : kw_size_min(im, length, size)};

    MlirValue start = load_start(im, s, a->component, point);
    if (s->outside == FAILS)
        return (extent){start, zero, length};
    if (s->outside == DROPS_WINDOW || kw_size_is(length, 1)) {
        MlirValue places = kw_size_add(im, kw_size_sub(im, size, length), kw_size(im, 1));
        MlirValue fits = kw_build_compare(&im->b, "ult", start, places);
        return (extent){start, zero, kw_select(&im->b, fits, length, zero)};
    }
    start = kw_size_min(im, kw_size_max(im, start, kw_size_sub(im, zero, length)), size);
    MlirValue first = kw_size_max(im, start, zero),
              end = kw_size_min(im, kw_size_add(im, start, length), size);
    return (extent){first, kw_size_sub(im, first, start), kw_size_sub(im, end, first)};
}

static void update_elements(kw_importer *im, const scatter *s, kw_values point, kw_values at,
                            MlirValue *targets) {
    size_t count = s->targets.count;
    MlirValue *old = kw_import_values(im, 2 * count, (kw_values){0}), *given = old + count;
    for (size_t i = 0; i < count; i++) {
        old[i] = kw_hlo_load(im, targets[i], at);
        if (s->outside == FAILS)
            mlirOperationRemoveAttributeByName(kw_definer(old[i]), kw_ref(KW_IN_BOUNDS));
        given[i] = kw_hlo_load(im, s->updates.items[i].value, point);
    }
    kw_values combined =
        kw_hlo_apply(im, s->region, (kw_values){s->takes_update_first ? given : old, count},
                     (kw_values){s->takes_update_first ? old : given, count});
    for (size_t i = 0; i < count; i++)
        targets[i] = kw_hlo_store(im, combined.items[i], targets[i], at);
}

/* A window that is dropped has loops of no rounds. */
static kw_tensors emit(kw_importer *im, const scatter *s) {
    kw_values update_sizes = s->updates.items->sizes;
    size_t count = s->targets.count, rank = s->targets.items->sizes.count;
    kw_carried targets = {kw_import_values(im, count, (kw_values){0}), count};
    for (size_t i = 0; i < count; i++)
        targets.items[i] = s->targets.items[i].value;
    MlirValue one = kw_size(im, 1), *at = kw_import_values(im, rank, (kw_values){0}),
              *point = kw_import_values(im, update_sizes.count, (kw_values){0});
    kw_scope *loops =
        kw_arena_alloc(&im->unit->arena, s->indices.sizes.count + rank, sizeof *loops);
    int depth = 0;
    for (size_t i = 0; i < s->indices.sizes.count; i++) {
        int64_t dim = s->index_dims[i];
        if (dim == NONE)
            continue;
        loops[depth] = kw_open_for(&im->b, update_sizes.items[dim], one, targets);
        point[dim] = loops[depth++].index.value;
    }
    for (size_t axis = 0; axis < rank; axis++) {
        extent e = place_window(im, s, axis, point);
        MlirValue offset = kw_size(im, 0);
        if (!kw_size_is(e.count, 1))
            loops[depth++] = kw_open_for(&im->b, e.count, one, targets);
        if (s->axes[axis].window != NONE) {
            offset = kw_size_is(e.count, 1) ? offset : loops[depth - 1].index.value;
            point[s->axes[axis].window] = kw_size_add(im, e.skipped, offset);
        }
        at[axis] = kw_size_add(im, e.start, offset);
    }
    update_elements(im, s, (kw_values){point, update_sizes.count}, (kw_values){at, rank},
                    targets.items);
    kw_close_all(&im->b, loops, depth);
    for (size_t i = 0; i < count; i++)
        s->targets.items[i].value = targets.items[i];
    return s->targets;
}

static bool check_shapes(kw_importer *im, const scatter *s, size_t components) {
    kw_values sizes = s->targets.items->sizes, updates = s->updates.items->sizes;
    size_t given = 1;
    for (size_t i = 0; i < s->indices.sizes.count; i++) {
        given &= s->index_dims[i] != NONE;
        if (s->index_dims[i] == NONE)
            kw_require_same_size(im, "the length of a vector of indexes", s->indices.sizes.items[i],
                                 kw_size(im, components));
        else
            kw_require_same_size(im, "a number of updates", updates.items[s->index_dims[i]],
                                 s->indices.sizes.items[i]);
    }
    kw_hlo_expect(im, !given || components == 1, "has single indexes, but not one axis for them");
    for (size_t i = 0; i < sizes.count; i++) {
        if (s->axes[i].batch != NONE)
            kw_require_same_size(im, "the size of a batch", updates.items[s->axes[i].batch],
                                 sizes.items[i]);
        if (s->axes[i].window != NONE && s->outside != FAILS)
            kw_require_at_most(im, updates.items[s->axes[i].window], sizes.items[i],
                               "has a window that is larger than its operand");
    }
    for (size_t i = 0; i < s->targets.count; i++)
        kw_hlo_expect(im, mlirTypeEqual(s->targets.items[i].element, s->updates.items[i].element),
                      "needs updates with its operand's type of element");
    MlirType index = s->indices.element;
    return kw_hlo_expect(im,
                         !mlirTypeIsAFloat(index) && kw_bits_of(index) && kw_bits_of(index) <= 64,
                         "needs integers for indexes") &&
           kw_hlo_read_combiner(im, s->region, s->targets);
}

static int64_t position_in(kw_numbers list, int64_t number) {
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] == number)
            return (int64_t)i;
    return NONE;
}

/* Whether the numbers are all different, and below `rank`. */
static bool are_dimensions(kw_numbers list, size_t rank) {
    for (size_t i = 0; i < list.count; i++)
        if ((uint64_t)list.items[i] >= rank || position_in(list, list.items[i]) != (int64_t)i)
            return false;
    return true;
}

/* Gives the number of components in a vector of indexes. */
static size_t read_dimension_numbers(kw_importer *im, scatter *s) {
    static const char name[] = "scatter_dimension_numbers";
    kw_numbers windows = kw_hlo_field(im, name, "update_window_dims"),
               inserted = kw_hlo_field(im, name, "inserted_window_dims"),
               batches = kw_hlo_field(im, name, "input_batching_dims"),
               index_batches = kw_hlo_field(im, name, "scatter_indices_batching_dims"),
               indexed = kw_hlo_field(im, name, "scatter_dims_to_operand_dims"),
               vector = kw_hlo_field(im, name, "index_vector_dim");
    size_t rank = s->targets.items->sizes.count, update_rank = s->updates.items->sizes.count,
           index_rank = s->indices.sizes.count, vector_dim = vector.count ? *vector.items : 0;
    bool fits = are_dimensions(windows, update_rank) && are_dimensions(inserted, rank) &&
                are_dimensions(batches, rank) && are_dimensions(index_batches, index_rank) &&
                are_dimensions(indexed, rank) && batches.count == index_batches.count &&
                vector_dim <= index_rank && position_in(index_batches, vector_dim) == NONE &&
                windows.count + inserted.count + batches.count == rank &&
                update_rank - windows.count == index_rank - (vector_dim < index_rank);
    KW_EACH (batch, &batches)
        fits &= position_in(inserted, *batch) == NONE && position_in(indexed, *batch) == NONE;
    if (!kw_hlo_expect(im, fits, "has dimension numbers that do not suit its operands"))
        return 0;

    for (size_t dim = 0, next = 0; dim < update_rank; dim++) {
        next += next == vector_dim;
        if (position_in(windows, dim) == NONE)
            s->index_dims[next++] = (int64_t)dim;
    }
    for (size_t axis = 0, next = 0; axis < rank; axis++) {
        int64_t batch = position_in(batches, axis);
        s->axes[axis].component = position_in(indexed, axis);
        if (batch != NONE)
            s->axes[axis].batch = s->index_dims[index_batches.items[batch]];
        else if (position_in(inserted, axis) == NONE)
            s->axes[axis].window = windows.items[next++];
    }
    return indexed.count;
}

void kw_hlo_scatter(kw_importer *im) {
    size_t count = KW_MAX(mlirOperationGetNumResults(im->op), 1);
    if (!kw_hlo_expect_counts(im, 2 * count + 1, count))
        return;
    kw_tensors targets = kw_hlo_operands(im, 0, count);
    kw_tensor indices = kw_tensor_operand(im, count);
    scatter s = describe(im, targets, indices, kw_hlo_operands(im, count + 1, count));
    s.is_unsigned = kw_attribute(im->op, KW_UNSIGNED_INDICES).ptr;
    if (kw_attribute(kw_enclosing(im->op, "builtin.module"), "kernwright.whole_windows").ptr)
        s.outside = DROPS_WINDOW;
    size_t components = read_dimension_numbers(im, &s);
    if (!im->error && check_shapes(im, &s, components))
        kw_hlo_replace(im, emit(im, &s));
}

/* The updates are [count, window...], the indexes [count, components], and the window lies along
 * the target's last axes. */
void kw_tm_scatter(kw_importer *im) {
    if (!kw_hlo_expect_counts(im, 3, 1))
        return;
    kw_tensor updates = kw_tensor_operand(im, 0), indices = kw_tensor_operand(im, 1),
              target = kw_tensor_operand(im, 2);
    size_t rank = target.sizes.count, windows = updates.sizes.count - 1;
    int64_t components = 0;
    if (!kw_hlo_expect(im,
                       indices.sizes.count == 2 && windows <= rank &&
                           kw_constant_int(indices.sizes.items[1], &components) &&
                           (size_t)components <= rank,
                       "has operands of ranks that do not suit each other"))
        return;
    kw_numbers indexed = {(int64_t *)kw_hlo_list(im, "dimension_map", components, NONE),
                          components};
    if (!kw_hlo_expect(im, are_dimensions(indexed, rank), "has a bad dimension_map"))
        return;

    scatter s = describe(im, (kw_tensors){&target, 1}, indices, (kw_tensors){&updates, 1});
    s.outside = FAILS;
    s.takes_update_first = true;
    s.index_dims[0] = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        s.axes[axis].component = position_in(indexed, axis);
        if (axis + windows >= rank)
            s.axes[axis].window = (int64_t)(1 + axis + windows - rank);
    }
    if (check_shapes(im, &s, components))
        kw_hlo_replace(im, emit(im, &s));
}

kw_tensor kw_hlo_scatter_elements(kw_importer *im, intptr_t region, kw_tensor vector,
                                  kw_tensor indices, kw_tensor updates) {
    scatter s = describe(im, (kw_tensors){&vector, 1}, indices, (kw_tensors){&updates, 1});
    s.region = region;
    s.axes->component = 0;
    for (size_t i = 0; i < indices.sizes.count; i++)
        s.index_dims[i] = (int64_t)i;
    return *emit(im, &s).items;
}
