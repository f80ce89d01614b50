/* A program runs once and unchanged, so its loops cannot be counted. But a sample holds the
 * registers, and a loop that steps one towards a bound shows in them how many iterations it has
 * left. Samples fall evenly on the iterations, so those left average half of the trips.
 *
 * If one entry of the loop outlasts the time between samples, two in a row also tell its rate. A
 * shorter loop gets its rate from a loop around it. */
#include "explain/program/hot_code.h"

#include <math.h>

enum { FEWEST_SAMPLES = 30, NONE = -1, WIDEST_CORE = 8 };

static const double fastest_clock = 6e9, most_trips = 1e13;

typedef struct counter {
    int stepped, bound; /* the codes of registers; NONE for a bound of `constant` */
    int64_t step, constant;
    bool is_narrow; /* it has 32 bits */
    const kw_code_step *stepping, *branch;
} counter;

typedef struct estimate {
    counter counter;
    bool is_counted, has_other_exits;
    double own_share, whole_share; /* the latter with the cycles inside */
    size_t samples, strays;
    double total_left, most_left, least_left;
    double progress, progress_seconds; /* between samples in a row */
    const kw_program_sample *latest;
    double latest_left;
} estimate;

/* The code of the general register with which the text starts, or NONE. */
static int register_at(const char *text, bool *is_narrow) {
    static const char *const legacy[] = {"ax al ah", "cx cl ch", "dx dl dh", "bx bl bh",
                                         "sp spl",   "bp bpl",   "si sil",   "di dil"};
    char word[8] = {0}, *end;
    memcpy(word, text, KW_MIN(strcspn(text, ", ]"), sizeof word - 1));
    long number = strtol(word + 1, &end, 10);
    if (word[0] == 'r' && number >= 8 && number < KW_SAMPLED_REGISTERS) {
        *is_narrow = *end != '\0';
        return (int)number;
    }
    *is_narrow = word[0] != 'r';
    for (int code = 0; code < (int)KW_COUNT(legacy); code++)
        if (kw_is_among(word + (word[0] == 'r' || word[0] == 'e'), legacy[code]))
            return code;
    return NONE;
}

static const char *operand(const kw_code_step *step, int number) {
    const char *at = number ? strstr(step->text, ", ") : strchr(step->text, '\t');
    return at ? at + 1 + number : "";
}

static int operand_register(const kw_code_step *step, int number) {
    return register_at(operand(step, number), &(bool){0});
}

static bool read_constant(const char *text, int64_t *value) {
    char *end;
    *value = strtoll(text, &end, 10);
    return end != text && !*end;
}

/* What it adds to its first operand, or 0. */
static int64_t step_of(const kw_code_step *step) {
    int64_t amount = 1;
    if (!kw_is_among(step->mnemonic, "inc dec") &&
        !(kw_is_among(step->mnemonic, "add sub") && read_constant(operand(step, 1), &amount)))
        return 0;
    return kw_is_among(step->mnemonic, "dec sub") ? -amount : amount;
}

/* How many of the cycle's instructions write the register, and the last of them. */
static size_t count_writers(const kw_cfg *graph, const kw_cycle *cycle, int code,
                            const kw_code_step **writer) {
    size_t count = 0;
    KW_EACH (node, &graph->nodes) {
        if (!kw_cycle_holds(cycle, node))
            continue;
        KW_EACH (step, node) {
            if (operand_register(step, 0) != code ||
                kw_is_among(step->mnemonic, "cmp test bt push j* call"))
                continue;
            *writer = step;
            count += node->cycle == cycle ? 1 : 2;
        }
    }
    return count;
}

static bool read_counter(const kw_cfg *graph, const kw_cycle *cycle, const kw_code_step *test,
                         int side, counter *c) {
    bool compares = strcmp(test->mnemonic, "cmp") == 0;
    c->stepped = register_at(operand(test, side), &c->is_narrow);
    c->bound = compares ? operand_register(test, !side) : NONE;
    c->constant = 0;
    if (compares ? c->bound == NONE && !read_constant(operand(test, !side), &c->constant)
                 : side || (!step_of(test) && operand_register(test, 1) != c->stepped))
        return false;
    const kw_code_step *other;
    return c->stepped != NONE && count_writers(graph, cycle, c->stepped, &c->stepping) == 1 &&
           (c->step = step_of(c->stepping)) &&
           (c->bound == NONE || count_writers(graph, cycle, c->bound, &other) == 0);
}

static bool leaves(const kw_cycle *cycle, const kw_basic_block *node) {
    bool found = false;
    KW_EACH (successor, &node->successors)
        found |= !kw_cycle_holds(cycle, *successor);
    return found && kw_cycle_holds(cycle, node);
}

/* Every iteration passes the header, and a sole latch. */
static void find_counter(const kw_cfg *graph, const kw_cycle *cycle, estimate *e) {
    size_t exits = 0;
    KW_EACH (node, &graph->nodes) {
        exits += leaves(cycle, node);
        bool is_passed =
            node == cycle->header || (cycle->latches.count == 1 && node == *cycle->latches.items);
        if (e->is_counted || !is_passed || !leaves(cycle, node))
            continue;
        const kw_code_step *test = e->counter.branch = &node->items[node->count - 1];
        while (test > node->items &&
               !kw_is_among(test->mnemonic, "cmp test add sub inc dec and or xor"))
            test--;
        e->is_counted = kw_is_among(test->mnemonic, "cmp test add sub inc dec") &&
                        (read_counter(graph, cycle, test, 0, &e->counter) ||
                         read_counter(graph, cycle, test, 1, &e->counter));
    }
    e->has_other_exits = exits > 1;
}

/* With the one that is under way. */
static double count_left(const counter *c, const uint64_t *registers, uint64_t address) {
    uint64_t bound = c->bound == NONE ? (uint64_t)c->constant : registers[c->bound];
    uint64_t distance = bound - registers[c->stepped];
    double left =
        ceil((double)(c->is_narrow ? (int32_t)distance : (int64_t)distance) / (double)c->step);
    return left + (address > c->stepping->address && address <= c->branch->address);
}

static void add_sample(const kw_recording *recording, const kw_program_sample *sample,
                       uint64_t address, estimate *e) {
    e->whole_share += sample->share;
    if (!e->is_counted || !sample->registers)
        return;
    double left = count_left(&e->counter, sample->registers, address);
    if (left < 0 || left > most_trips) {
        e->strays++;
        return;
    }
    e->least_left = e->samples++ ? fmin(e->least_left, left) : left;
    e->most_left = fmax(e->most_left, left);
    e->total_left += left;
    if (e->latest && e->latest + 1 == sample && e->latest->thread == sample->thread &&
        left <= e->latest_left) {
        double seconds = (double)(sample->time - e->latest->time) / 1e9;
        if (seconds < 1.3 * recording->period) { /* or else it was off its core for a while */
            e->progress += e->latest_left - left;
            e->progress_seconds += seconds;
        }
    }
    e->latest = sample;
    e->latest_left = left;
}

/* Where all entries are alike, the most that were left is the better estimate. A loop that another
 * exit ends early never comes near its bound. */
static double trips_of(const estimate *e) {
    if (e->samples < FEWEST_SAMPLES || e->strays > e->samples / 20)
        return 0;
    double count = (double)e->samples, typical = fmax(2 * e->total_left / count - 1, 1);
    bool are_alike = fabs(e->most_left / typical - 1) < 0.1 + 2 / sqrt(count);
    if (e->least_left > 1 + e->most_left / 4 || (e->has_other_exits && !are_alike))
        return 0;
    return are_alike ? e->most_left : typical;
}

static uint64_t count_iterations(const kw_recording *recording, const kw_cfg *graph,
                                 const estimate *estimates, const kw_cycle *cycle) {
    double own_share = estimates[cycle - graph->cycles.items].own_share;
    size_t passed = cycle->header->count;
    double least_seconds = fmax((double)passed / WIDEST_CORE, 1) / fastest_clock, inside = 1;
    for (const kw_cycle *around = cycle; around && around->trips > 0; around = around->parent) {
        const estimate *e = &estimates[around - graph->cycles.items];
        if (around != cycle && own_share < e->whole_share / 2)
            break; /* it may not run in each iteration of that one */
        if (inside * around->trips * least_seconds > recording->period &&
            e->progress >= FEWEST_SAMPLES)
            return (uint64_t)(inside * e->progress / e->progress_seconds * e->whole_share *
                              recording->busy_seconds);
        inside *= around->trips;
    }
    return 0;
}

static bool estimate_body(const kw_recording *recording, uint32_t file, const kw_binary *binary,
                          const kw_function_body *body) {
    const kw_cfg *graph = &body->graph;
    estimate *estimates = kw_alloc(graph->cycles.count, sizeof *estimates);
    const kw_basic_block **nodes = kw_alloc(body->listing.count, sizeof *nodes); /* of each step */
    KW_EACH (node, &graph->nodes)
        KW_EACH (step, node)
            nodes[step - body->listing.items] = node;
    KW_EACH (sample, &recording->samples) {
        uint64_t address =
            sample->place.file == file ? kw_binary_address_of(binary, sample->place.offset) : 0;
        const kw_code_step *step = address ? kw_listing_find(&body->listing, address) : NULL;
        const kw_cycle *innermost = step ? nodes[step - body->listing.items]->cycle : NULL;
        for (const kw_cycle *cycle = innermost; cycle; cycle = cycle->parent) {
            estimate *e = &estimates[cycle - graph->cycles.items];
            if (e->whole_share == 0)
                find_counter(graph, cycle, e);
            e->own_share += cycle == innermost ? sample->share : 0;
            add_sample(recording, sample, address, e);
        }
    }
    bool any = false;
    KW_EACH (cycle, &graph->cycles)
        cycle->trips = trips_of(&estimates[cycle - graph->cycles.items]);
    KW_EACH (cycle, &graph->cycles)
        any |= (cycle->iterations = count_iterations(recording, graph, estimates, cycle)) > 0;
    free(nodes);
    free(estimates);
    return any;
}

bool kw_estimate_trips(const kw_recording *recording, uint32_t file, const kw_disassembly *code) {
    bool any = false;
    KW_EACH (body, &code->bodies)
        if (body->graph.cycles.count &&
            body->share * (double)recording->samples.count >= FEWEST_SAMPLES)
            any |= estimate_body(recording, file, &code->binary, body);
    return any;
}
