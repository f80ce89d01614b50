#include "verify/draw.h"

#include "array/element.h"
#include "base/error.h"
#include "base/memory.h"

#include <math.h>

typedef enum spread {
    UNIT,     /* reals from -1 to 1, and integers from 1 to 3 */
    WHOLE,    /* small whole numbers, whose sums are exact in any order */
    POSITIVE, /* reals from 0.5 to 2, and integers 0 and 1 */
    WIDE,     /* many magnitudes */
} spread;

typedef struct style {
    spread spread;
    int edges;        /* about how many numbers of an array are at an edge; -1 for half */
    int64_t size;     /* of the first dynamic dimension... */
    int64_t increase; /* ...and how much larger each next is */
} style;

static const style styles[KW_STYLE_COUNT] = {
    {UNIT, 0, 5, 0},       {WHOLE, 0, 17, 2}, {UNIT, 2, 9, 1},    {POSITIVE, 0, 35, -2},
    {WIDE, 0, 67, 0},      {WHOLE, -1, 4, 0}, {WHOLE, 0, 1, 0},   {UNIT, 0, 0, 0},
    {POSITIVE, 1, 12, -3}, {WIDE, -1, 19, 0}, {WHOLE, 1, 130, 0}, {WIDE, 2, 2, 1},
};

static uint64_t draw_integer(spread how, bool at_edge, int bits, uint64_t *state) {
    uint64_t random = kw_next_random(state), sign = 1ULL << (bits - 1);
    const uint64_t edges[] = {
        0, 1, -1, sign, sign - 1, sign + 1, bits, bits - 1, (1ULL << bits / 2) + 3};
    if (at_edge)
        return edges[random % KW_COUNT(edges)];
    if (how == WIDE)
        return (uint64_t)((int64_t)kw_next_random(state) >> (64 - bits + random % bits));
    return how == UNIT ? 1 + random % 3 : how == WHOLE ? random % 9 - 4 : random % 2;
}

static double draw_real(spread how, uint64_t *state) {
    uint64_t random = kw_next_random(state);
    double unit = (double)(random >> 11) * 0x1p-53;
    if (how == WIDE)
        return ldexp(2 * unit - 1, (int)(random % 27) - 13);
    return how == UNIT ? 2 * unit - 1 : how == WHOLE ? (double)(random % 9) - 4 : 0.5 + 1.5 * unit;
}

/* Infinities, NaN, zeros, the largest numbers, and the least normal and subnormal ones. */
static uint64_t draw_real_edge(kw_element element, int bits, uint64_t *state) {
    int fraction_bits = element == KW_F16 ? 10 : element == KW_BF16 ? 7 : bits == 32 ? 23 : 52;
    uint64_t normal = 1ULL << fraction_bits, infinity = (1ULL << (bits - 1)) - normal;
    const uint64_t edges[] = {infinity,  infinity + normal / 2, 0, infinity - 1, normal, 1,
                              normal - 1};
    uint64_t random = kw_next_random(state);
    return edges[random % KW_COUNT(edges)] | random >> 63 << (bits - 1);
}

static void fill(const style *s, uint64_t state, kw_dense *dense) {
    kw_element_family family = kw_elements[dense->element].family;
    kw_element element = dense->element == KW_C64    ? KW_F32
                         : dense->element == KW_C128 ? KW_F64
                                                     : dense->element;
    size_t size = kw_element_size(element), count = dense->bytes.size / size;
    for (size_t i = 0; i < count; i++) {
        bool at_edge = s->edges && kw_next_random(&state) % (s->edges < 0 ? 2 : count + 1) <
                                       (uint64_t)abs(s->edges);
        uint64_t bits;
        if (family == KW_LOGICAL)
            bits = kw_next_random(&state) % 2;
        else if (kw_element_is_integer(element))
            bits = draw_integer(s->spread, at_edge, 8 * (int)size, &state);
        else if (at_edge)
            bits = draw_real_edge(element, 8 * (int)size, &state);
        else
            bits = kw_scalar_from_real(element, draw_real(s->spread, &state)).u64;
        memcpy((char *)dense->bytes.data + i * size, &bits, size);
    }
}

static kw_error *draw_elements(const kw_draw *draw, size_t call, size_t argument, kw_dense *dense) {
    if (!kw_shape_bytes(dense->element, dense->rank, dense->shape, &dense->bytes.size) ||
        dense->bytes.size >> 32)
        return kw_error_create_at(KW_ERROR_LIMIT, draw->entry->location,
                                  "argument %zu of @%s is too large to draw at random",
                                  argument + 1, draw->entry->name);
    dense->bytes.data = kw_arena_alloc(draw->arena, dense->bytes.size, 1);
    uint64_t state = draw->options->seed;
    state = kw_next_random(&state) + (call << 32) + argument;
    fill(&styles[call % KW_STYLE_COUNT], kw_next_random(&state), dense);
    return NULL;
}

static bool is_drawn(const kw_draw *draw, size_t argument) {
    return argument >= draw->given.count ||
           (draw->options->redrawn && draw->options->redrawn[argument]);
}

static bool is_size_drawn(const kw_draw *draw, size_t argument, int dimension) {
    const kw_type *type = &draw->entry->arguments[argument];
    return argument >= draw->given.count &&
           (type->rank == KW_UNRANKED || type->shape[dimension] == KW_DYNAMIC);
}

static int32_t rank_to_draw(const kw_type *type) {
    return type->rank == KW_UNRANKED ? 2 : type->rank;
}

bool kw_draws_nothing(const kw_draw *draw) {
    for (size_t i = 0; i < draw->entry->argument_count; i++)
        if (is_drawn(draw, i))
            return false;
    return true;
}

bool kw_draws_sizes(const kw_draw *draw) {
    for (size_t i = 0; i < draw->entry->argument_count; i++)
        for (int d = 0; d < rank_to_draw(&draw->entry->arguments[i]); d++)
            if (is_size_drawn(draw, i, d))
                return true;
    return false;
}

/* Sizes stay small enough that an array of many dynamic dimensions fits in memory. */
static int64_t fit_size(int64_t size, int32_t rank) {
    enum { MOST_ELEMENTS = 1 << 16 };
    return KW_MIN(size, (int64_t)pow(MOST_ELEMENTS, 1.0 / rank));
}

kw_error *kw_draw_arguments(const kw_draw *draw, size_t call, kw_dense_list *arguments) {
    const kw_signature *entry = draw->entry;
    const style *s = &styles[call % KW_STYLE_COUNT];
    int64_t size = s->size;
    *arguments =
        (kw_dense_list){kw_arena_alloc(draw->arena, entry->argument_count, sizeof(kw_dense)),
                        entry->argument_count};
    for (size_t i = 0; i < entry->argument_count; i++) {
        const kw_type *type = &entry->arguments[i];
        kw_dense *dense = &arguments->items[i];
        if (i >= draw->given.count && type->kind == KW_TYPE_POINTER)
            return kw_error_create_at(KW_ERROR_ARGUMENT, entry->location,
                                      "argument %zu of @%s is a pointer; give an array for it",
                                      i + 1, entry->name);
        *dense = i < draw->given.count ? draw->given.items[i]
                                       : (kw_dense){type->element, rank_to_draw(type)};
        for (int d = 0; i >= draw->given.count && d < dense->rank; d++) {
            bool is_open = is_size_drawn(draw, i, d);
            dense->shape[d] = is_open ? fit_size(size, dense->rank) : type->shape[d];
            size = is_open && size + s->increase > 0 ? size + s->increase : size;
        }
        if (is_drawn(draw, i))
            KW_TRY(draw_elements(draw, call, i, dense));
    }
    return NULL;
}

static bool replace_size(const kw_draw *draw, size_t call, int64_t from, int64_t to,
                         kw_dense_list *arguments) {
    bool replaced = false;
    for (size_t i = 0; i < arguments->count; i++) {
        kw_dense resized = arguments->items[i];
        bool differs = false;
        for (int d = 0; d < resized.rank; d++) {
            differs |= resized.shape[d] == from && is_size_drawn(draw, i, d);
            resized.shape[d] =
                resized.shape[d] == from && is_size_drawn(draw, i, d) ? to : resized.shape[d];
        }
        kw_error *too_large = differs ? draw_elements(draw, call, i, &resized) : NULL;
        if (differs && !too_large)
            arguments->items[i] = resized;
        replaced |= differs && !too_large;
        kw_error_destroy(too_large);
    }
    return replaced;
}

bool kw_unify_sizes(const kw_draw *draw, size_t call, const int64_t *mismatch,
                    kw_dense_list *arguments) {
    return mismatch[0] != mismatch[1] &&
           (replace_size(draw, call, mismatch[0], mismatch[1], arguments) ||
            replace_size(draw, call, mismatch[1], mismatch[0], arguments));
}
