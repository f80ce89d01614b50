/* Decides what limits a loop.
 *
 * The prediction knows only the core. When the running kernel is much slower than that, something
 * else is the limit, and the loop's trips, accesses and branches tell which. */
#include "explain/verdict/verdict.h"

/* Below this, a neighbour on the same core could be all that it is. */
static const double much_slower = 1.5;

/* In cycles. */
static const double misprediction_cycles = 25;
static const double cost_of_entry = 50; /* a mispredicted exit, and filling the pipeline again */

static double core_cycles(const kw_diagnosis *v) {
    return KW_MAX(v->prediction->cycles, v->loop->disturbed ? 0 : v->loop->cycles_alone);
}

static double bytes_per_cycle(const kw_diagnosis *v) {
    return v->finding->bytes / v->loop->cycles_in_kernel;
}

/* The innermost level that could hold the kernel's arrays; NULL if their size is not known. */
static const kw_roof *home_of_arrays(const kw_report *report) {
    size_t level = 0;
    while (level + 1 < report->roof_count && report->roofs[level].bytes < report->array_bytes)
        level++;
    return report->array_bytes ? &report->roofs[level] : NULL;
}

static bool may_wait_for_memory(const kw_diagnosis *v) {
    const kw_report *report = v->report;
    bool streams = bytes_per_cycle(v) > report->roofs[report->roof_count - 1].bytes_per_cycle / 4;
    bool scatters = v->loop->stride || v->finding->walk.irregular;
    return home_of_arrays(report) != report->roofs && (streams || scatters);
}

static void tell_of_memory(kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    const kw_roof *home = home_of_arrays(v->report);
    kw_text_put(&v->bottleneck, "Memory, not the core. ");
    if (loop->stride) {
        kw_text_printf(&v->bottleneck,
                       "An access steps %s at a time, so each one needs a new cache line.",
                       kw_byte_size(llabs(loop->stride), v->arena));
        kw_text_put(&v->advice, " Interchange or tile the loops, to walk along rows.");
        return;
    }
    kw_text_printf(&v->bottleneck, "The loop moves %s a cycle",
                   kw_counted(bytes_per_cycle(v), "byte", v->arena));
    if (home)
        kw_text_printf(&v->bottleneck,
                       ", and the kernel's %s of arrays overflow %s. A core here reads %s bytes a "
                       "cycle from %s, and %s from %s",
                       kw_byte_size(v->report->array_bytes, v->arena), home[-1].name,
                       kw_figure(home[-1].bytes_per_cycle, v->arena), home[-1].name,
                       kw_figure(home->bytes_per_cycle, v->arena), home->name);
    kw_text_put(&v->bottleneck, ".");
    kw_text_put(&v->advice,
                " Tile it, or fuse it with its neighbours, to use data while it is near.");
}

static kw_bound find_bound(const kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    if (loop->callee && v->finding->callee_share >= loop->own_share / 2)
        return KW_BOUND_CALLS;
    if (loop->cycles_in_kernel < much_slower * core_cycles(v))
        return KW_BOUND_CORE;
    double excess = loop->cycles_in_kernel - core_cycles(v);
    double between_entries = loop->kind == KW_LOOP_OUTER ? 1 : loop->trips;
    if (between_entries > 0 && excess * between_entries < cost_of_entry)
        return KW_BOUND_OVERHEAD;
    if (loop->branches && !loop->stride && excess < misprediction_cycles)
        return KW_BOUND_BRANCHES;
    return may_wait_for_memory(v) ? KW_BOUND_MEMORY : KW_BOUND_CORE;
}

static double tell_of_calls(kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    v->limit = "calls";
    kw_text_printf(&v->bottleneck, "It calls %s in each iteration, ",
                   *loop->callee ? loop->callee : "a function");
    if (loop->own_share > 0)
        kw_text_printf(&v->bottleneck, "and %.0f%% of its time is spent there.",
                       100 * v->finding->callee_share / loop->own_share);
    else
        kw_text_put(&v->bottleneck, "whose time the prediction leaves out.");
    kw_text_printf(&v->gain,
                   "The loop itself needs %s. Inlining the call would also let it be vectorized.",
                   kw_cycles(v, v->prediction->cycles));
    return KW_MAX(loop->cycles_in_kernel / v->prediction->cycles, 1);
}

static double tell_of_surroundings(kw_diagnosis *v, kw_bound bound) {
    const kw_loop *loop = v->loop;
    double speedup = loop->cycles_in_kernel / v->prediction->cycles;
    const char *remedy = bound == KW_BOUND_MEMORY     ? "With its data in the L1 cache"
                         : bound == KW_BOUND_OVERHEAD ? "At full speed"
                                                      : "Were they foreseen,";
    kw_text_printf(&v->gain, "%s it would be %.1fx as fast: %s, set by %s.", remedy, speedup,
                   kw_cycles(v, v->prediction->cycles),
                   kw_limit_in_words(v->prediction->bottleneck));
    if (bound == KW_BOUND_MEMORY) {
        v->limit = "memory";
        tell_of_memory(v);
    } else if (bound == KW_BOUND_OVERHEAD && loop->kind == KW_LOOP_OUTER) {
        v->limit = "loop overhead";
        kw_text_put(&v->bottleneck, "Starting and leaving the loops inside it.");
        kw_text_put(&v->advice, " Longer inner loops would share out that cost.");
    } else if (bound == KW_BOUND_OVERHEAD) {
        v->limit = "loop overhead";
        kw_text_printf(&v->bottleneck,
                       "Short trips: it ends after %s, so starting and leaving it weigh heavily.",
                       kw_counted(loop->trips, "iteration", v->arena));
        kw_text_put(&v->advice, " Unroll it fully, or make a longer loop the inner one.");
    } else {
        v->limit = "branches";
        kw_text_put(&v->bottleneck, "Most likely its branches, which the CPU often guesses wrong.");
        kw_text_put(&v->advice, " A select in place of a branch needs no guess.");
    }
    return speedup;
}

/* Where the measurements disagree with the story that has been told. */
static void own_up(kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    double measured = loop->cycles_in_kernel > 0 ? KW_MIN(loop->cycles_in_kernel, core_cycles(v))
                                                 : core_cycles(v);
    if (measured >= much_slower * v->prediction->cycles)
        kw_text_put(&v->bottleneck, " But it measures much slower, so the model misses something.");
    else if (loop->cycles_in_kernel >= much_slower * core_cycles(v))
        kw_text_printf(&v->bottleneck,
                       " The %s loses more than that, perhaps to subnormal numbers "
                       "or to other work on the core.",
                       kw_subject(v->report));
}

/* It replaces any other advice, which would be to do what the compiler has done. */
static void tell_of_unused_version(kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    uint32_t step = v->finding->unused_step;
    v->advice.size = 0;
    kw_text_printf(
        &v->advice,
        " The compiler also made a vector loop of this, on %u bits, but that never runs.",
        loop->unused_vector_bits);
    if (loop->trips > 0 && loop->trips < step)
        kw_text_printf(&v->advice,
                       " One pass of it does %u iterations, and here there are only %s.", step,
                       kw_figure(loop->trips, v->arena));
    else
        kw_text_printf(&v->advice,
                       " The check before it fails, most likely since %sthe arrays overlap, or a "
                       "stride is not 1.",
                       loop->trips > 0 ? "" : "there are too few iterations, ");
}

void kw_judge(const kw_report *report, kw_finding *finding, kw_arena *arena) {
    kw_loop *loop = &finding->loop;
    if (loop->error) {
        loop->limit = "unknown";
        loop->bottleneck = loop->error->message;
        loop->gain = "";
        return;
    }
    kw_diagnosis v = {report, finding, loop, loop->prediction, arena};
    loop->bound = find_bound(&v);
    loop->speedup = loop->bound == KW_BOUND_CORE    ? kw_describe_core_limit(&v)
                    : loop->bound == KW_BOUND_CALLS ? tell_of_calls(&v)
                                                    : tell_of_surroundings(&v, loop->bound);
    if (loop->bound == KW_BOUND_CORE)
        own_up(&v);
    if (loop->unused_vector_bits)
        tell_of_unused_version(&v);
    loop->limit = v.limit;
    loop->bottleneck = kw_arena_string(arena, kw_text_span(&v.bottleneck));
    kw_text_append(&v.gain, kw_text_string(&v.advice), v.advice.size);
    loop->gain = kw_arena_string(arena, kw_text_span(&v.gain));
    kw_text_destroy(&v.bottleneck);
    kw_text_destroy(&v.gain);
    kw_text_destroy(&v.advice);
}
