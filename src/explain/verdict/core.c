/* Says what in the core limits a loop, as a colleague would: which instructions, on which ports or
 * in which chain, what would come next, and what to try. */
#include "explain/verdict/verdict.h"

#include "base/bits.h"

static const double worth_having = 1.1, near_peak = 0.85;

enum { MOST_KINDS_NAMED = 3, MOST_UNITS_NAMED = 4 };

/* Some of the loop's instructions, by mnemonic. */
typedef struct kind {
    kw_span mnemonic;
    uint32_t count;
    double cycles;
} kind;

typedef struct crowd {
    KW_VEC(kind) kinds;
    double cycles, of_flops, of_loads, of_stores, of_divisions;
} crowd;

static void join(crowd *c, const kw_diagnosis *v, size_t index, double taken) {
    const char *text = v->loop->instructions[index].text;
    kw_span mnemonic = {text, strcspn(text, " ")};
    const kw_instruction *instruction = &v->finding->block.instructions[index];
    c->cycles += taken;
    c->of_flops += v->finding->work[index].flops ? taken : 0;
    c->of_loads += instruction->loads ? taken : 0;
    c->of_stores += instruction->stores ? taken : 0;
    if (memmem(text, mnemonic.size, "div", 3) || memmem(text, mnemonic.size, "sqrt", 4))
        c->of_divisions += taken;
    KW_EACH (known, &c->kinds) {
        if (known->mnemonic.size == mnemonic.size &&
            !memcmp(known->mnemonic.data, text, mnemonic.size)) {
            known->count++;
            known->cycles += taken;
            return;
        }
    }
    kw_vec_push(&c->kinds, (kind){mnemonic, 1, taken});
}

static int costliest_first(const void *left, const void *right) {
    const kind *a = left, *b = right;
    if (a->cycles != b->cycles)
        return a->cycles < b->cycles ? 1 : -1;
    return strcmp(a->mnemonic.data, b->mnemonic.data);
}

/* "12 vfmadd231ps, 2 vmulps and 5 others". Consumes the crowd's kinds. */
static void put_crowd(kw_text *text, crowd *c) {
    if (c->kinds.count)
        qsort(c->kinds.items, c->kinds.count, sizeof(kind), costliest_first);
    size_t parts = KW_MIN(c->kinds.count, MOST_KINDS_NAMED + 1);
    for (size_t i = 0; i < parts; i++) {
        kind part = c->kinds.items[i];
        for (size_t rest = parts; i + 1 == parts && rest < c->kinds.count; rest++)
            part = (kind){kw_span_of("others"), part.count + c->kinds.items[rest].count};
        kw_text_put(text, i == 0 ? "" : i + 1 < parts ? ", " : " and ");
        if (part.count > 1)
            kw_text_printf(text, "%u ", part.count);
        kw_text_append(text, part.mnemonic.data, part.mnemonic.size);
    }
    kw_vec_destroy(&c->kinds);
}

static bool is_mostly(const crowd *c, double part) {
    return part > 0.7 * c->cycles;
}

/* A counter is no recurrence, so this looks only for a chain of arithmetic on reals. */
static bool has_recurrence(const kw_diagnosis *v) {
    const kw_prediction *p = v->prediction;
    bool has_flops = false;
    for (size_t i = 0; i < p->chain_length; i++)
        has_flops |= v->finding->work[p->chain[i].index].flops > 0;
    return has_flops && !kw_is_reduction(&v->finding->block, p);
}

static void advise_on_width(kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    uint32_t widest = v->report->vector_bits;
    if (loop->spills + loop->reloads > loop->instruction_count / 8)
        kw_text_put(&v->advice, " With fewer values alive at once, it would not spill.");
    else if (has_recurrence(v))
        return;
    else if (loop->flops && !loop->vector_bits && widest > loop->element_bits)
        kw_text_printf(&v->advice, " Vectorized, each instruction could do the work of %u.",
                       widest / loop->element_bits);
    else if (loop->vector_bits && loop->vector_bits < widest)
        kw_text_printf(&v->advice, " This CPU also has %u-bit vectors.", widest);
}

/* No compiler makes vectors of a sum of reals unless it may already reorder them. */
static void advise_on_reduction(kw_diagnosis *v, const crowd *links) {
    bool on_vectors = v->finding->work[v->prediction->chain->index].vector_bits;
    const char *extension = strrchr(v->loop->location.file, '.');
    bool is_rust = extension && strcmp(extension, ".rs") == 0; /* which has no such flag */
    kw_text_put(&v->advice, " This is a reduction, so use several accumulators");
    if (links->of_flops > 0 && !v->finding->reassociates && !on_vectors && !is_rust)
        kw_text_put(&v->advice, "; a compiler may do so only under fast math");
    kw_text_put(&v->advice, ".");
}

static void tell_of_chain(kw_diagnosis *v) {
    const kw_prediction *p = v->prediction;
    crowd links = {0};
    const kw_chain_link *carrier = NULL;
    bool in_memory = false;
    uint32_t line = 0, longest = 0;
    for (const kw_chain_link *link = p->chain; link < p->chain + p->chain_length; link++) {
        if (link->cycles)
            join(&links, v, link->index, link->cycles);
        carrier = link->carried ? link : carrier;
        in_memory |= link->in_memory;
        line = link->cycles > longest ? v->loop->instructions[link->index].line : line;
        longest = KW_MAX(longest, link->cycles);
    }
    v->limit = "dependency chain";
    kw_text_printf(&v->bottleneck, "A dependency chain: each iteration waits %s for the one before",
                   kw_cycles(v, p->limits[KW_LIMIT_CHAIN]));
    kw_text_put(&v->bottleneck, links.kinds.count ? ", through " : "");
    put_crowd(&v->bottleneck, &links);
    if (!in_memory && carrier && carrier->via)
        kw_text_printf(&v->bottleneck, " on %s", carrier->via);
    if (line && v->loop->first_line < v->loop->last_line)
        kw_text_printf(&v->bottleneck, " (line %u)", line);
    kw_text_put(&v->bottleneck, in_memory ? ". The value goes to memory and back each time." : ".");

    if (in_memory)
        kw_text_put(&v->advice, " Keep the value in a register, which a compiler cannot do while "
                                "pointers may alias.");
    else if (kw_is_reduction(&v->finding->block, p))
        advise_on_reduction(v, &links);
    else if (links.of_flops > 0)
        kw_text_put(&v->advice,
                    " This is a recurrence: each value is needed in its turn, and no flag "
                    "changes that. Work on several independent sequences at once.");
    else if (is_mostly(&links, links.of_loads))
        kw_text_put(&v->advice,
                    " Each load gives the next one's address; follow several chains at once.");
    else
        kw_text_put(&v->advice, " Interleave independent work to fill the wait.");
}

static crowd find_port_users(const kw_diagnosis *v, uint64_t ports) {
    crowd users = {0};
    kw_analysis *analysis = NULL;
    kw_analysis_options options = {.simulation.iterations = 24, .views = KW_VIEW_PRESSURE};
    kw_error_destroy(kw_prediction_analyze(v->prediction, &options, &analysis));
    for (size_t i = 0; analysis && i < v->loop->instruction_count; i++) {
        double taken = 0;
        KW_EACH_BIT (port, ports)
            taken += analysis->pressure[i * v->prediction->cpu->port_count + port];
        if (taken > 0.2)
            join(&users, v, i, taken);
    }
    kw_analysis_destroy(analysis);
    return users;
}

static double share_of_peak(const kw_diagnosis *v) {
    const kw_loop *loop = v->loop;
    double peak = v->report->peak_flops * 32 / KW_MAX(loop->element_bits, 32);
    return peak > 0 ? loop->flops / v->prediction->cycles / peak : 0;
}

/* "p0, p1", or "alu0 to alu5". */
static void put_units(kw_diagnosis *v) {
    uint64_t units = v->prediction->busiest_units;
    const kw_resource *resources = v->prediction->cpu->resources;
    if (kw_count_bits(units) > MOST_UNITS_NAMED) {
        kw_text_printf(&v->bottleneck, "%s to %s", resources[kw_lowest_bit(units)].name,
                       resources[kw_highest_bit(units)].name);
        return;
    }
    KW_EACH_BIT (unit, units)
        kw_text_printf(&v->bottleneck, "%s%s", unit == kw_lowest_bit(units) ? "" : ", ",
                       resources[unit].name);
}

/* Ports are known by what they are busy with. An instruction may both load and compute. */
static const char *role_of(const crowd *users) {
    if (is_mostly(users, users->of_divisions))
        return "division";
    if (is_mostly(users, users->of_stores))
        return "store";
    if (is_mostly(users, users->of_loads) && users->of_loads > users->of_flops)
        return "load";
    if (is_mostly(users, users->of_flops))
        return "floating-point";
    return is_mostly(users, users->of_loads + users->of_stores) ? "load and store" : "execution";
}

static void tell_of_ports(kw_diagnosis *v) {
    const kw_prediction *p = v->prediction;
    uint64_t ports = 0;
    KW_EACH_BIT (unit, p->busiest_units)
        ports |= p->cpu->resources[unit].ports;
    crowd users = find_port_users(v, ports);
    bool several = kw_count_bits(ports) > 1;
    v->limit = kw_arena_format(v->arena, "%s port%s", role_of(&users), several ? "s" : "");
    kw_text_printf(&v->bottleneck, "The %s (", v->limit);
    put_units(v);
    kw_text_printf(&v->bottleneck, ") %s busy for %s", several ? "are" : "is",
                   kw_cycles(v, p->limits[KW_LIMIT_PORTS]));
    kw_text_put(&v->bottleneck, users.kinds.count ? " with " : "");
    put_crowd(&v->bottleneck, &users);
    kw_text_put(&v->bottleneck, ".");
    if (is_mostly(&users, users.of_flops) && users.of_stores > 0)
        kw_text_put(&v->bottleneck, " On this CPU, that arithmetic and the stores share them.");
    if (is_mostly(&users, users.of_divisions))
        kw_text_put(&v->advice, " A divisor that does not change can become a multiplication.");
    else
        advise_on_width(v);
}

static void tell_of_width(kw_diagnosis *v) {
    const kw_prediction *p = v->prediction;
    v->limit = p->cpu->out_of_order ? "rename width" : "issue width";
    kw_text_printf(&v->bottleneck, "The %s: the loop is %s, and the CPU takes in %u a cycle.",
                   v->limit, kw_counted(p->micro_ops, "micro-op", v->arena), p->cpu->width);
    advise_on_width(v);
}

static const struct {
    const char *doing, *remedy;
} front_end[KW_LIMIT_COUNT] = {
    [KW_LIMIT_PREDECODER] =
        {"finding where its instructions begin",
         "Shorter encodings would help, as would a body that fits the micro-op cache."},
    [KW_LIMIT_DECODERS] = {"decoding it",
                           "A body that fits the micro-op cache is not decoded again."},
    [KW_LIMIT_MICRO_OP_CACHE] = {"fetching it from the micro-op cache",
                                 "Aligning or unrolling the loop may help."},
    [KW_LIMIT_TAKEN_BRANCH] = {"following the branch back", "Unrolling would share out that cost."},
};

static void tell_of_front_end(kw_diagnosis *v) {
    kw_limit limit = v->prediction->bottleneck;
    v->limit = "front end";
    kw_text_printf(&v->bottleneck, "The front end: %s takes %s, and the rest of the core waits.",
                   front_end[limit].doing, kw_cycles(v, v->prediction->limits[limit]));
    kw_text_printf(&v->advice, " %s", front_end[limit].remedy);
}

static void tell_of_scheduling(kw_diagnosis *v) {
    bool in_order = !v->prediction->cpu->out_of_order;
    v->limit = in_order ? "in-order stalls" : "latency";
    kw_text_put(&v->bottleneck,
                in_order
                    ? "Stalls: this CPU runs instructions in order, and stops whenever one "
                      "waits for a result."
                    : "Latency: no port is full, but instructions wait for each other's results "
                      "and ports, and the CPU cannot look far enough ahead for other work.");
    kw_text_put(&v->advice, " Interleaving independent iterations would fill the gaps.");
}

const char *kw_limit_in_words(kw_limit limit) {
    static const char *const names[KW_LIMIT_COUNT] = {
        [KW_LIMIT_CHAIN] = "a dependency chain",
        [KW_LIMIT_PORTS] = "the ports",
        [KW_LIMIT_WIDTH] = "the CPU's width",
        [KW_LIMIT_SCHEDULING] = "latency",
    };
    return names[limit] ? names[limit] : "the front end";
}

static const char *next_limit(const kw_prediction *p) {
    kw_limit next = p->bottleneck == KW_LIMIT_CHAIN ? KW_LIMIT_PORTS : KW_LIMIT_CHAIN;
    for (kw_limit limit = 0; limit < KW_LIMIT_SCHEDULING; limit++)
        next = limit != p->bottleneck && p->limits[limit] > p->limits[next] ? limit : next;
    bool both_in_front = front_end[next].doing && front_end[p->bottleneck].doing;
    return both_in_front ? "the rest of the front end" : kw_limit_in_words(next);
}

static void tell_of_peak(kw_diagnosis *v) {
    double share = KW_MIN(share_of_peak(v), 1), measured = v->loop->cycles_in_kernel;
    kw_text_printf(
        &v->gain,
        "Little is left to gain in the code: that is %.0f%% of this CPU's peak of arithmetic.",
        100 * share);
    if (near_peak * measured > v->prediction->cycles)
        kw_text_printf(&v->gain,
                       " The running %s reaches %.0f%%, and loses the rest to the caches or to "
                       "other work on the core.",
                       kw_subject(v->report), 100 * share * v->prediction->cycles / measured);
}

double kw_describe_core_limit(kw_diagnosis *v) {
    const kw_prediction *p = v->prediction;
    double speedup = p->cycles_without > 0 ? KW_MAX(p->cycles / p->cycles_without, 1) : 1;
    bool at_peak = share_of_peak(v) >= near_peak;
    if (at_peak)
        tell_of_peak(v);
    else if (speedup < worth_having)
        kw_text_printf(&v->gain, "Removing that alone gains little, since %s would still need %s.",
                       next_limit(p), kw_cycles(v, p->cycles_without));
    else
        kw_text_printf(&v->gain, "Without that it would be %.1fx as fast: %s, set by %s.", speedup,
                       kw_cycles(v, p->cycles_without), next_limit(p));

    if (p->bottleneck == KW_LIMIT_CHAIN)
        tell_of_chain(v);
    else if (p->bottleneck == KW_LIMIT_PORTS)
        tell_of_ports(v);
    else if (p->bottleneck == KW_LIMIT_WIDTH)
        tell_of_width(v);
    else if (p->bottleneck == KW_LIMIT_SCHEDULING)
        tell_of_scheduling(v);
    else
        tell_of_front_end(v);

    if (at_peak || speedup < worth_having)
        v->advice.size = 0;
    if (!at_peak && speedup < worth_having)
        advise_on_width(v);
    return at_peak ? KW_MAX(1 / share_of_peak(v), 1) : speedup;
}
