/* Pairs the loops of two versions, and keeps the pairs that differ.
 *
 * An edit moves lines and a recompile renames registers, so loops with the same operations pair
 * first. Of the rest, those at the same line pair, and then those of a kind, hottest first. */
#include "compare/parts.h"

#include "base/memory.h"

#include <string.h>

static const double least_share = 0.01;

static bool have_same_code(const kw_loop *a, const kw_loop *b) {
    bool same = a->instruction_count == b->instruction_count && a->vector_bits == b->vector_bits &&
                a->bytes_loaded == b->bytes_loaded && a->bytes_stored == b->bytes_stored &&
                a->stride == b->stride;
    for (size_t i = 0; same && i < a->instruction_count; i++) {
        const char *text = a->instructions[i].text;
        same = strncmp(text, b->instructions[i].text, strcspn(text, " ") + 1) == 0;
    }
    return same;
}

static bool are_unchanged(const kw_loop *a, const kw_loop *b) {
    return a->iterations == b->iterations && have_same_code(a, b);
}

static bool matters(const kw_loop *loop) {
    return loop->share >= least_share;
}

static bool are_at_one_line(const kw_loop *a, const kw_loop *b) {
    return a->kind == b->kind && a->location.line == b->location.line && matters(a) == matters(b);
}

static bool are_hot_and_of_a_kind(const kw_loop *a, const kw_loop *b) {
    return a->kind == b->kind && matters(a) && matters(b);
}

static bool (*const pairings[])(const kw_loop *, const kw_loop *) = {
    are_unchanged, have_same_code, are_at_one_line, are_hot_and_of_a_kind};

static double weight_of(const kw_loop_change *change) {
    const kw_loop *old = change->loops[KW_OLD], *new = change->loops[KW_NEW];
    return KW_MAX(old ? old->share : 0, new ? new->share : 0);
}

static int heaviest_first(const void *left, const void *right) {
    return (weight_of(left) < weight_of(right)) - (weight_of(left) > weight_of(right));
}

void kw_compare_loops(const kw_report *const loops[KW_VERSIONS], kw_arena *arena,
                      kw_compare_report *report) {
    const kw_report *old = loops[KW_OLD], *new = loops[KW_NEW];
    size_t count = old->loop_count;
    kw_loop_change *pairs = kw_arena_alloc(arena, count + new->loop_count, sizeof *pairs);
    bool *taken = kw_arena_alloc(arena, new->loop_count, sizeof *taken);
    for (size_t rule = 0; rule < KW_COUNT(pairings); rule++) {
        for (size_t i = 0; i < count; i++) {
            pairs[i].loops[KW_OLD] = &old->loops[i];
            for (size_t j = 0; j < new->loop_count && !pairs[i].loops[KW_NEW]; j++) {
                if (taken[j] || !pairings[rule](&old->loops[i], &new->loops[j]))
                    continue;
                taken[j] = true;
                pairs[i].loops[KW_NEW] = &new->loops[j];
                pairs[i].same_code = have_same_code(&old->loops[i], &new->loops[j]);
            }
        }
    }
    for (size_t j = 0; j < new->loop_count; j++)
        if (!taken[j])
            pairs[count++].loops[KW_NEW] = &new->loops[j];

    bool profiled = old->entry && new->entry;
    for (const kw_loop_change *pair = pairs; pair < pairs + count; pair++) {
        bool unchanged = pair->same_code && are_unchanged(pair->loops[KW_OLD], pair->loops[KW_NEW]);
        if (!unchanged && (!profiled || weight_of(pair) >= least_share))
            pairs[report->change_count++] = *pair;
    }
    if (profiled)
        qsort(pairs, report->change_count, sizeof *pairs, heaviest_first);
    report->changes = pairs;
}
