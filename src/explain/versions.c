/* One loop of the source often becomes several in the machine code: copies, where a loop around it
 * was unrolled, and versions, of which a check at run time picks one. */
#include "explain/analysis.h"

#include "explain/report/phrases.h"

enum { NEARBY_BYTES = 1024, FEWEST_SAMPLES = 20 };

/* Outside a function's hottest loop, for which the function gets an entry: as a share of the run,
 * and of the function. */
static const double least_gap = 0.04, least_spread = 0.12;

static bool are_from_one_loop(const kw_finding *a, const kw_finding *b) {
    const kw_loop *x = &a->loop, *y = &b->loop;
    if (a->routine != b->routine || x->object != y->object || x->kind != y->kind ||
        x->kind == KW_LOOP_STRAIGHT || x->location.line != y->location.line)
        return false;
    if (x->location.line)
        return strcmp(x->location.file, y->location.file) == 0;
    int64_t distance = (int64_t)(x->instructions->address - y->instructions->address);
    return x->depth == y->depth && llabs(distance) < NEARBY_BYTES;
}

/* Copies differ in how they count and address, but with no lines to go by they must not. */
static bool are_copies(const kw_finding *a, const kw_finding *b) {
    const kw_loop *x = &a->loop, *y = &b->loop;
    size_t slack = x->location.line ? 1 + x->instruction_count / 4 : 0;
    return a->operations == b->operations && a->bytes == b->bytes && x->flops == y->flops &&
           x->vector_bits == y->vector_bits && x->stride == y->stride &&
           x->instruction_count <= y->instruction_count + slack &&
           y->instruction_count <= x->instruction_count + slack && are_from_one_loop(a, b) &&
           !kw_loop_holds(x, y) && !kw_loop_holds(y, x);
}

static void add_ranges(kw_loop *loop, const kw_loop *other, kw_arena *arena) {
    kw_address_range *ranges =
        kw_arena_alloc(arena, loop->range_count + other->range_count, sizeof *ranges);
    memcpy(mempcpy(ranges, loop->ranges, loop->range_count * sizeof *ranges), other->ranges,
           other->range_count * sizeof *ranges);
    loop->ranges = ranges;
    loop->range_count += other->range_count;
}

static void add_copy(kw_finding *first, const kw_finding *copy, kw_arena *arena) {
    kw_loop *loop = &first->loop;
    const kw_loop *other = &copy->loop;
    bool is_counted =
        (loop->iterations || loop->share == 0) && (other->iterations || other->share == 0);
    uint64_t iterations = loop->iterations + other->iterations;
    if (loop->trips > 0 && other->trips > 0 && loop->iterations && other->iterations)
        loop->trips = (double)iterations / ((double)loop->iterations / loop->trips +
                                            (double)other->iterations / other->trips);
    loop->iterations = is_counted ? iterations : 0;
    loop->share += other->share;
    loop->own_share += other->own_share;
    if (other->range_count)
        add_ranges(loop, other, arena);
    loop->copies++;
    first->body_share += copy->body_share;
    first->callee_share += copy->callee_share;
    first->weight += copy->weight;
}

static bool never_ran(const kw_loop *loop) {
    return loop->share == 0 && !loop->iterations;
}

static void find_unused_version(const kw_cpu_analysis *analysis, kw_finding *hot) {
    const kw_finding *unused = NULL;
    KW_EACH (each, &analysis->findings) {
        const kw_finding *other = *each;
        if (other->loop.vector_bits <= hot->loop.vector_bits || !are_from_one_loop(hot, other))
            continue;
        if (!never_ran(&other->loop))
            return;
        unused = !unused || other->bytes > unused->bytes ? other : unused;
    }
    if (!unused)
        return;
    hot->loop.unused_vector_bits = unused->loop.vector_bits;
    hot->unused_step = hot->bytes ? unused->bytes / hot->bytes : 0;
}

/* A sum that stays is placed where most of its time is. `first` starts its function's findings. */
static bool settle_sum(kw_loop *sum, kw_finding *const *first, kw_finding *const *end) {
    const kw_loop *hottest = &(kw_loop){0};
    for (kw_finding *const *each = first; each < end; each++)
        if (kw_loop_holds(sum, &(*each)->loop) && (*each)->loop.share > hottest->share)
            hottest = &(*each)->loop;
    if (sum->share - hottest->share < KW_MAX(least_gap, least_spread * sum->share))
        return false;
    if (hottest->location.line) {
        sum->location = hottest->location;
        sum->first_line = hottest->first_line;
        sum->last_line = hottest->last_line;
        sum->source = hottest->source;
        sum->source_count = hottest->source_count;
        sum->inlining = hottest->inlining;
        sum->inlining_count = hottest->inlining_count;
    }
    return true;
}

void kw_relate_versions(kw_cpu_analysis *analysis) {
    __typeof__(analysis->findings) *all = &analysis->findings;
    KW_EACH (each, all)
        if ((*each)->loop.kind == KW_LOOP_INNERMOST &&
            (*each)->loop.share * (double)analysis->trial.samples >= FEWEST_SAMPLES)
            find_unused_version(analysis, *each);

    bool drops_cold = analysis->input->kind == KW_SOURCE_RECORDING;
    size_t kept = 0, first_of_routine = 0;
    KW_EACH (each, all) {
        kw_finding *next = *each, **earlier = all->items + first_of_routine;
        if (drops_cold && next->loop.share == 0)
            continue;
        if (kept && all->items[kept - 1]->routine != next->routine)
            earlier = all->items + (first_of_routine = kept);
        if (next->is_sum && !settle_sum(&next->loop, earlier, all->items + kept))
            continue;
        while (earlier < all->items + kept && !are_copies(*earlier, next))
            earlier++;
        if (earlier == all->items + kept) {
            all->items[kept++] = next;
        } else if (next->loop.share > (*earlier)->loop.share) { /* the hottest stands for all */
            next->loop.copies = (*earlier)->loop.copies;
            add_copy(next, *earlier, &analysis->storage->arena);
            *earlier = next;
        } else {
            add_copy(*earlier, next, &analysis->storage->arena);
        }
    }
    all->count = kept;
}
