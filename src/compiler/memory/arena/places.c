/* The largest temporary is placed first, each in the lowest gap that those alive beside it leave.
 * That is done with the likely sizes, and only decides which lies above which. The true offsets
 * then follow from the true sizes, so they are right however wrong the guess was. */
#include "compiler/memory/arena/places.h"

typedef KW_VEC(kw_temporary *) sequence;

static bool coexist(const kw_temporary *x, const kw_temporary *y) {
    return x->first < y->last && y->first < x->last;
}

static int largest_first(const void *left, const void *right) {
    const kw_temporary *x = left, *y = right;
    if (kw_is_known(x->bytes) != kw_is_known(y->bytes))
        return kw_is_known(x->bytes) ? -1 : 1;
    if (x->likely_bytes != y->likely_bytes)
        return x->likely_bytes < y->likely_bytes ? 1 : -1;
    return (x->first > y->first) - (x->first < y->first);
}

static void rise_above(kw_temporary *upper, const kw_temporary *lower) {
    upper->likely_offset = KW_MAX(upper->likely_offset, lower->likely_offset + lower->likely_bytes);
}

/* `placed` stays in order of offset. Those of static size stay below the rest, so that their
 * offsets are constants. */
static void place_in_lowest_gap(sequence *placed, kw_temporary *next) {
    if (!kw_is_known(next->bytes))
        KW_EACH (other, placed)
            if (kw_is_known((*other)->bytes) && coexist(*other, next))
                rise_above(next, *other);
    KW_EACH (other, placed)
        if (coexist(*other, next) &&
            (*other)->likely_offset < next->likely_offset + next->likely_bytes)
            rise_above(next, *other);
    size_t at = placed->count;
    kw_vec_push(placed, next);
    for (; at > 0 && placed->items[at - 1]->likely_offset > next->likely_offset; at--)
        placed->items[at] = placed->items[at - 1];
    placed->items[at] = next;
}

/* The highest end among the first `count`, of those that coexist with `upper`. One that lies under
 * another of them cannot be the highest, which saves most of the arithmetic. */
static kw_index top_under(kw_builder *b, const sequence *placed, size_t count,
                          const kw_temporary *upper) {
    sequence higher = {0};
    kw_index top = kw_known(0);
    while (count-- > 0) {
        kw_temporary *lower = placed->items[count];
        if (!coexist(lower, upper))
            continue;
        bool covered = false;
        for (size_t i = higher.count; i-- > 0 && !covered;)
            covered = coexist(higher.items[i], lower);
        kw_vec_push(&higher, lower);
        if (covered)
            continue;
        kw_index end = kw_add(b, lower->offset, lower->bytes);
        top = kw_is(top, 0) ? end : kw_max(b, top, end);
    }
    kw_vec_destroy(&higher);
    return top;
}

kw_index kw_place_temporaries(kw_builder *b, kw_temporaries *temporaries) {
    qsort(temporaries->items, temporaries->count, sizeof(kw_temporary), largest_first);
    sequence placed = {0};
    KW_EACH (next, temporaries)
        place_in_lowest_gap(&placed, next);
    for (size_t i = 0; i < placed.count; i++)
        placed.items[i]->offset = top_under(b, &placed, i, placed.items[i]);
    kw_index bytes = top_under(b, &placed, placed.count, &(kw_temporary){.last = SIZE_MAX});
    kw_vec_destroy(&placed);
    return bytes;
}
