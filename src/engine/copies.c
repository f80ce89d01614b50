#include "engine/copies.h"

#include "array/element.h"
#include "base/error.h"
#include "runtime/copy/copy.h"
#include "runtime/parallel/threads.h"

/* Takes the axes with fixed strides from the smallest stride up, and then the others from the last
 * axis. Each must step over all that came before it. False if the fixed strides cannot. */
static bool choose_strides(const kw_type *type, kw_array *copy, int64_t *span) {
    uint64_t placed = 0;
    *span = 1;
    for (int32_t round = 0; round < copy->rank; round++) {
        int32_t next = -1;
        for (int32_t i = copy->rank; i-- > 0;)
            if (!(placed >> i & 1) &&
                (next < 0 || (uint64_t)type->strides[i] < (uint64_t)type->strides[next]))
                next = i;
        placed |= 1ULL << next;
        int64_t stride = type->strides[next] == KW_DYNAMIC ? *span : type->strides[next], reach;
        copy->strides[next] = stride;
        if (copy->shape[next] > 1 &&
            (stride < *span || __builtin_mul_overflow(stride, copy->shape[next] - 1, &reach) ||
             __builtin_add_overflow(*span, reach, span)))
            return false;
    }
    return true;
}

kw_error *kw_array_create_for(const kw_array *array, const kw_type *type, kw_array *copy) {
    if (!type->strides)
        return kw_array_create(array->element, array->rank, array->shape, copy);
    kw_array laid_out = kw_array_view(array->element, array->rank, array->shape, NULL), room;
    int64_t span;
    if (!choose_strides(type, &laid_out, &span))
        return kw_error_create(KW_ERROR_ARGUMENT,
                               "an array lacks the strides of %s, and cannot be copied into them",
                               type->text);
    KW_TRY(kw_array_create(array->element, 1, &span, &room));
    *copy = laid_out;
    copy->data = room.data;
    copy->memory = room.memory;
    return NULL;
}

enum { BYTES_FOR_A_THREAD = 128 << 10, TILES_FOR_A_THREAD = 4, LONG_AXIS = 64 };

typedef struct shared_copy {
    const kw_array *from, *to;
    int32_t axis;
    int64_t tiles;
} shared_copy;

static void copy_tiles(void *context, int64_t begin, int64_t end, int64_t worker) {
    (void)worker;
    const shared_copy *copy = context;
    kw_array sides[] = {*copy->from, *copy->to};
    int64_t length = copy->from->shape[copy->axis], tile = (length + copy->tiles - 1) / copy->tiles;
    int64_t first = KW_MIN(begin * tile, length);
    for (kw_array *side = sides; side < sides + KW_COUNT(sides); side++) {
        side->shape[copy->axis] = KW_MIN(end * tile, length) - first;
        side->data = (char *)side->data +
                     first * side->strides[copy->axis] * kw_elements[side->element].size;
    }
    kw_array_copy(&sides[0], &sides[1]);
}

void kw_copy_argument(const kw_module *module, const kw_array *from, const kw_array *to) {
    int64_t workers = kw_array_count(from) * kw_elements[from->element].size / BYTES_FOR_A_THREAD;
    /* In a kernel's callback the loop would be that kernel's, whose failure jumps out of it. */
    if (workers < 2 || kw_rt_current_call()) {
        kw_array_copy(from, to);
        return;
    }
    workers = KW_MIN(workers, module->threads ? KW_MIN(module->threads, KW_RT_MAX_THREADS)
                                              : kw_rt_threads());
    /* Kernels mostly share out their first axis too, so each thread finds its part in its cache. */
    shared_copy copy = {from, to, .tiles = workers * TILES_FOR_A_THREAD};
    for (int32_t i = 1; i < from->rank && from->shape[copy.axis] < LONG_AXIS; i++)
        if (from->shape[i] > from->shape[copy.axis])
            copy.axis = i;
    kw_rt_parallel(copy_tiles, &copy, copy.tiles, workers);
}

static void find_bounds(const kw_array *array, uintptr_t *low, uintptr_t *high) {
    uintptr_t size = kw_elements[array->element].size;
    *low = (uintptr_t)array->data;
    *high = *low + size;
    for (int32_t i = 0; i < array->rank; i++)
        *(array->strides[i] < 0 ? low : high) += size * array->strides[i] * (array->shape[i] - 1);
}

bool kw_arrays_overlap(const kw_array *a, const kw_array *b) {
    uintptr_t a_low, a_high, b_low, b_high;
    find_bounds(a, &a_low, &a_high);
    find_bounds(b, &b_low, &b_high);
    return kw_array_count(a) && kw_array_count(b) && a_low < b_high && b_low < a_high;
}

/* `map` has a byte for each element's place from the address `low` on. */
static void mark_elements(const kw_array *array, uintptr_t low, char *map) {
    static const int64_t still[KW_MAX_RANK];
    size_t first = ((uintptr_t)array->data - low) / kw_elements[array->element].size;
    kw_rt_copy(1, array->rank, array->shape, "\1", still, map + first, array->strides);
}

/* The exact question, which costs as much as a copy. When in doubt, it says yes. */
static bool share_elements(const kw_array *a, const kw_array *b) {
    if (!kw_arrays_overlap(a, b))
        return false;
    uintptr_t a_low, a_high, b_low, b_high, size = kw_elements[a->element].size;
    find_bounds(a, &a_low, &a_high);
    find_bounds(b, &b_low, &b_high);
    uintptr_t low = KW_MIN(a_low, b_low), span = KW_MAX(a_high, b_high) - low;
    if (size != kw_elements[b->element].size || (KW_MAX(a_low, b_low) - low) % size)
        return true;

    char *map = calloc(span / size + kw_array_count(b), 1);
    if (!map)
        return true;
    kw_array seen = kw_array_view(KW_U8, b->rank, b->shape, map + span / size);
    mark_elements(a, low, map);
    kw_rt_copy(1, b->rank, b->shape, map + ((uintptr_t)b->data - low) / size, b->strides, seen.data,
               seen.strides);
    bool shared = memchr(seen.data, 1, kw_array_count(b)) != NULL;
    free(map);
    return shared;
}

/* As in any slice of a dense array: each axis steps over all that those of smaller strides span. */
static bool has_nested_axes(const kw_array *array) {
    for (int32_t i = 0; i < array->rank; i++) {
        int64_t inner = 0;
        for (int32_t j = 0; j < array->rank; j++)
            if (j != i && llabs(array->strides[j]) <= llabs(array->strides[i]))
                inner += llabs(array->strides[j]) * (array->shape[j] - 1);
        if (array->shape[i] > 1 && llabs(array->strides[i]) <= inner)
            return false;
    }
    return true;
}

static bool repeats_elements(const kw_array *array) {
    if (!kw_array_count(array) || has_nested_axes(array))
        return false;
    uintptr_t low, high;
    find_bounds(array, &low, &high);
    size_t places = (high - low) / kw_elements[array->element].size, distinct = 0;
    char *map = calloc(places, 1);
    if (!map)
        return true;
    mark_elements(array, low, map);
    for (size_t i = 0; i < places; i++)
        distinct += map[i];
    free(map);
    return distinct < (size_t)kw_array_count(array);
}

static bool is_by_reference(const kw_type *type, const kw_value *value) {
    return value->kind == KW_VALUE_ARRAY &&
           (type->kind == KW_TYPE_MEMREF || type->kind == KW_TYPE_POINTER);
}

kw_error *kw_check_copies(const kw_function *function, const kw_value *arguments,
                          const kw_array *copies) {
    const kw_signature *signature = function->signature;
    const kw_type *types = signature->arguments;
    for (size_t i = 0; i < signature->argument_count; i++) {
        if (!is_by_reference(&types[i], &arguments[i]))
            continue;
        if (copies[i].data && types[i].written && repeats_elements(&arguments[i].array))
            return kw_error_create_at(KW_ERROR_ARGUMENT, signature->location,
                                      "argument %zu of @%s holds an element more than once, and "
                                      "its layout needs a copy, which would lose writes to it; "
                                      "pass a copy yourself, or declare it as strided",
                                      i + 1, signature->name);
        for (size_t j = 0; j < i; j++)
            if (is_by_reference(&types[j], &arguments[j]) && copies[i].data != copies[j].data &&
                (kw_may_write_through(&types[i]) || kw_may_write_through(&types[j])) &&
                share_elements(&arguments[i].array, &arguments[j].array))
                return kw_error_create_at(
                    KW_ERROR_ARGUMENT, signature->location,
                    "arguments %zu and %zu of @%s share memory that it may write, and "
                    "their layouts need a copy, which would part them; pass a copy "
                    "yourself, or declare them as strided",
                    j + 1, i + 1, signature->name);
    }
    return NULL;
}
