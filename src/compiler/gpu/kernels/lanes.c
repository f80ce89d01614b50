/* A thread's number is cut into three digits, and lanes that differ in one digit are joined at a
 * time. Where those are all of one subgroup, they shuffle their values in a butterfly. Otherwise
 * they pass them through workgroup memory. So a GPU needs one barrier at most, and the same code is
 * right for subgroups of any size. */
#include "compiler/gpu/kernels/lanes.h"

static const int digit_bounds[] = {1, 4, 32, KW_GROUP_THREADS};

typedef struct digit {
    const kw_lane_join *lanes;
    int low, high; /* it counts in steps of `low`, below `high` */
    bool is_last;
    const MlirValue *shared;
} digit;

/* Vulkan does not say how a workgroup's own numbers fall among its subgroups. */
MlirValue kw_number_by_subgroups(kw_builder *b, const kw_grid *grid) {
    MlirValue size = kw_build_specialization(b, KW_SUBGROUP_SIZE);
    MlirValue first = kw_times(b, kw_build_builtin(b, "gpu.subgroup_id"), size);
    return kw_select(b, kw_compare_to(b, "eq", size, 1), grid->thread,
                     kw_plus(b, first, kw_build_builtin(b, "gpu.lane_id")));
}

/* Whether a row's lanes reach so many threads further than its first. */
static kw_predicate reaches(kw_builder *b, const kw_lane_join *lanes, int distance) {
    if (kw_is_known(lanes->count) || distance < KW_FEWEST_LANES)
        return kw_known(1);
    return kw_less(b, kw_known(distance), lanes->count);
}

static void join_from(kw_builder *b, const kw_lane_join *lanes, int distance, kw_partial *own,
                      const kw_partial *other) {
    kw_partial joined = *own;
    lanes->join(b, lanes->nest, &joined, other);
    MlirValue counts = kw_predicate_value(b, reaches(b, lanes, distance));
    for (size_t i = 0; i < own->count; i++)
        own->items[i] = kw_select(b, counts, joined.items[i], own->items[i]);
}

/* SPIR-V has neither an index nor a bf16 to shuffle. */
static MlirValue shuffle(kw_builder *b, MlirValue value, int distance) {
    MlirType type = mlirValueGetType(value);
    const char *cast = mlirTypeIsAIndex(type) ? "arith.index_cast" : "arith.bitcast";
    if (mlirTypeIsAIndex(type) || mlirTypeIsABF16(type))
        value = kw_convert(b, cast, kw_integers_like(type, 0), value);
    MlirValue other = KW_BUILD_VALUE(
        b, "spirv.GroupNonUniformShuffleXor",
        KW_VALUES(value, kw_build_int(b, kw_int_type(b, 32), distance)),
        KW_TYPES(mlirValueGetType(value)),
        {{"execution_scope", kw_parse_attribute(b->context, "#spirv.scope<Subgroup>")}});
    return kw_convert(b, cast, type, other);
}

static void join_by_shuffles(kw_builder *b, const digit *d, kw_partial *values) {
    for (int distance = d->low; distance < d->high; distance *= 2) {
        kw_partial other = *values;
        for (size_t i = 0; i < values->count; i++)
            other.items[i] = shuffle(b, values->items[i], distance);
        join_from(b, d->lanes, distance, values, &other);
    }
}

static void join_through_memory(kw_builder *b, const digit *d, kw_partial *values) {
    const kw_lane_join *lanes = d->lanes;
    for (size_t i = 0; i < values->count; i++)
        kw_store_flat(b, values->items[i], d->shared[i], lanes->thread);
    KW_BUILD(b, "gpu.barrier");

    MlirValue span = kw_as_index(b, kw_multiply(b, lanes->count, kw_known(lanes->apart)));
    MlirValue bits = kw_with_number(b, "arith.andi", kw_shifted(b, span, -1), d->high - d->low);
    MlirValue first = kw_minus(b, lanes->thread, kw_apply(b, "arith.andi", lanes->thread, bits));
    for (int distance = 0; distance < d->high; distance += d->low) {
        MlirValue thread = kw_plus(b, first, kw_with_number(b, "arith.andi", bits, distance));
        kw_partial other = *values;
        for (size_t i = 0; i < values->count; i++)
            other.items[i] = kw_load_flat(b, d->shared[i], thread);
        if (distance)
            join_from(b, lanes, distance, values, &other);
        else
            *values = other;
    }
    if (!d->is_last)
        KW_BUILD(b, "gpu.barrier");
}

static void join_digit(kw_builder *b, const digit *d, kw_partial *values) {
    /* No subgroup is that large. */
    if (d->high == KW_GROUP_THREADS) {
        join_through_memory(b, d, values);
        return;
    }
    const kw_partial before = *values;
    MlirValue fits = kw_compare_to(b, "uge", kw_build_specialization(b, KW_SUBGROUP_SIZE), d->high);
    kw_scope choice = kw_open_update(b, fits, (kw_carried){values->items, values->count});
    join_by_shuffles(b, d, values);
    kw_otherwise(b, &choice);
    *values = before;
    join_through_memory(b, d, values);
    kw_close(b, &choice);
}

void kw_join_lanes(kw_builder *b, const kw_lane_join *lanes, kw_partial *values) {
    if (kw_is(lanes->count, 1) || !values->count)
        return;
    MlirValue shared[KW_MAX_OUTPUTS];
    for (size_t i = 0; i < values->count; i++)
        shared[i] = kw_build_shared(b, mlirValueGetType(values->items[i]), KW_GROUP_THREADS);
    int end =
        kw_is_known(lanes->count) ? (int)lanes->count.constant * lanes->apart : KW_GROUP_THREADS;
    for (size_t i = 1; i < KW_COUNT(digit_bounds); i++) {
        const digit d = {lanes, KW_MAX(digit_bounds[i - 1], lanes->apart),
                         KW_MIN(digit_bounds[i], end), digit_bounds[i] >= end, shared};
        if (d.low >= d.high)
            continue;
        kw_predicate needed = reaches(b, lanes, d.low);
        if (kw_is_known(needed)) {
            join_digit(b, &d, values);
            continue;
        }
        const kw_partial before = *values;
        kw_scope choice =
            kw_open_update(b, needed.value, (kw_carried){values->items, values->count});
        join_digit(b, &d, values);
        kw_otherwise(b, &choice);
        *values = before;
        kw_close(b, &choice);
    }
}
