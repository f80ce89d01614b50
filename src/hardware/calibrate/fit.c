/* Latencies and slots are read off their times. Ports are searched for: the form gets so many
 * cycles on each blocker's set, and cycles are added, dropped or moved while that explains the
 * mixes better. Its load and its store take what the model gives them. */
#include "hardware/calibrate/fit.h"

#include "base/bits.h"

#include <math.h>

enum { MOST_SETS = KW_MOST_BLOCKERS + 2 * KW_MOST_WORK, MOST_UNIONS = 48 };

/* A throughput that is this much worse than ports and slots allow has a cause of its own. */
static const double unexplained = 1.07;
static const double cost_of_a_set = 2e-3, cost_of_a_cycle = 1e-4;

/* A union of sets, which must serve all the work that cannot go elsewhere. */
typedef struct port_union {
    uint64_t units, sets;
    double ports;
} port_union;

typedef struct search {
    const kw_lab *lab;
    const kw_observations *seen;
    double slots, width, alone;
    uint64_t units[MOST_SETS]; /* the blockers' sets, then those of its accesses */
    int cycles[MOST_SETS];
    uint32_t set_count, union_count;
    port_union unions[MOST_UNIONS];
} search;

static void add_access(search *s, const kw_work *work) {
    for (uint32_t i = 0; i < work->count; i++) {
        s->units[s->set_count] =
            kw_hardware_units(s->lab->catalog->hardware, work->uses[i].resource);
        s->cycles[s->set_count++] = (int)work->uses[i].cycles;
    }
}

static void add_union(search *s, uint64_t units) {
    for (uint32_t i = 0; i < s->union_count; i++)
        if (s->unions[i].units == units)
            return;
    port_union made = {units, .ports = kw_hardware_count_ports(s->lab->catalog->hardware, units)};
    for (uint32_t set = 0; set < s->set_count; set++)
        made.sets |= s->units[set] & ~units ? 0 : kw_bit(set);
    if (s->union_count < MOST_UNIONS)
        s->unions[s->union_count++] = made;
}

static void lay_out(search *s, const kw_instruction_form *form) {
    const kw_hardware *hardware = s->lab->catalog->hardware;
    for (; s->set_count < s->lab->blocker_count; s->set_count++) {
        const kw_blocker *blocker = &s->lab->blockers[s->set_count];
        bool narrowed = form->listed.vector_bytes == 64 && !kw_form_is_scalar(blocker->form) &&
                        blocker->units != hardware->lent_to_wide;
        s->units[s->set_count] = blocker->units & ~(narrowed ? hardware->lent_to_wide : 0);
    }
    if (form->listed.loads)
        add_access(s, &hardware->loads[form->listed.access]);
    if (form->listed.stores)
        add_access(s, &hardware->stores[form->listed.access]);
    for (uint32_t set = 0; set < s->set_count; set++)
        add_union(s, s->units[set]);
    for (uint32_t i = 0; i < s->union_count; i++)
        for (uint32_t set = 0; set < s->set_count; set++)
            if (s->units[set] & s->unions[i].units)
                add_union(s, s->units[set] | s->unions[i].units);
}

static void find_loads(const search *s, double *loads) {
    for (uint32_t i = 0; i < s->union_count; i++) {
        loads[i] = 0;
        KW_EACH_BIT (set, s->unions[i].sets)
            loads[i] += s->cycles[set];
    }
}

/* The cycles for the form and `count` copies of a blocker. */
static double bound(const search *s, const double *loads, uint32_t blocker, uint32_t count) {
    double cycles = (s->slots + count) / s->width;
    for (uint32_t i = 0; i < s->union_count; i++) {
        double load = loads[i] + (s->unions[i].sets >> blocker & 1 ? count : 0);
        cycles = KW_MAX(cycles, load / s->unions[i].ports);
    }
    return cycles;
}

/* Hardware often falls short of a bound, but never beats one. */
static double miss(double predicted, double measured) {
    double error = predicted / measured - 1;
    return error * error * (error > 0 ? 4 : 1);
}

static double misfit(const search *s) {
    double loads[MOST_UNIONS];
    find_loads(s, loads);
    double alone = bound(s, loads, 0, 0),
           total = miss(alone, s->alone) * (alone > s->alone ? 4 : 0.02);
    for (uint32_t i = 0; i < s->lab->blocker_count; i++) {
        double mixed = kw_observed(s->seen, KW_TIME_MIXES + (int)i);
        if (mixed > 0)
            total += miss(fmax(bound(s, loads, i, s->seen->blocking[i]), s->alone), mixed);
        total += s->cycles[i] ? cost_of_a_set + cost_of_a_cycle * s->cycles[i] : 0;
    }
    return total;
}

static void move(search *s, int from, int to, int cycles) {
    if (from >= 0)
        s->cycles[from] -= cycles;
    if (to >= 0)
        s->cycles[to] += cycles;
}

/* Makes the best single change, if any helps. The set -1 is none. A set that is not the busiest
 * shows nothing until it has enough work, so several cycles may be added at once. */
static bool improve(search *s) {
    int count = (int)s->lab->blocker_count, best[3] = {0};
    double least = misfit(s) - 1e-9;
    for (int from = -1; from < count; from++) {
        for (int to = -1; to < count && (from < 0 || s->cycles[from]); to++) {
            if (to == from || (to >= 0 && !s->seen->blocking[to]))
                continue;
            int most = from < 0 ? s->seen->blocking[to] : s->cycles[from];
            for (int cycles = 1; cycles <= most; cycles += 1 + cycles / 4) {
                move(s, from, to, cycles);
                double error = misfit(s);
                move(s, from, to, -cycles);
                if (error < least)
                    memcpy(best, (int[]){from, to, cycles}, sizeof best);
                least = KW_MIN(least, error);
            }
        }
    }
    move(s, best[0], best[1], best[2]);
    return best[2];
}

static bool has_source(const kw_instruction_form *form) {
    for (uint32_t i = form->opcode.result_count; i < form->opcode.slot_count; i++)
        if (form->kinds[i])
            return true;
    return false;
}

/* An operation that no mix showed is put where it would have been hardest to see. */
static void place_unseen(search *s, const kw_instruction_form *form) {
    int widest = -1;
    for (int i = 0; i < (int)s->lab->blocker_count; i++) {
        const kw_blocker *blocker = &s->lab->blockers[i];
        if (s->cycles[i])
            return;
        if (kw_form_is_scalar(blocker->form) == kw_form_is_scalar(form) &&
            (widest < 0 || blocker->ports > s->lab->blockers[widest].ports))
            widest = i;
    }
    if (!form->listed.stores &&
        (!form->listed.loads || has_source(form) || kw_form_is_scalar(form)))
        move(s, -1, widest, 1);
}

/* The busiest set comes first. */
static void write_ports(search *s, kw_measured_form *row) {
    for (size_t count = 0; count < KW_COUNT(row->ports); count++) {
        double most = 0;
        uint32_t busiest = 0;
        for (uint32_t i = 0; i < s->lab->blocker_count; i++) {
            double busy = (double)s->cycles[i] / s->lab->blockers[i].ports;
            busiest = busy > most ? i : busiest;
            most = KW_MAX(most, busy);
        }
        if (most == 0)
            return;
        row->ports[count] = (kw_measured_use){s->units[busiest], s->cycles[busiest]};
        s->cycles[busiest] = 0;
    }
}

static uint8_t whole_cycles(double cycles) {
    return (uint8_t)KW_MIN(KW_MAX(floor(cycles + 0.4), 1), UINT8_MAX);
}

/* Returns the latency through its own destination, or 0. */
static double write_latencies(const kw_instruction_form *form, const kw_observations *seen,
                              kw_measured_form *row) {
    double in_place = kw_observed(seen, KW_TIME_IN_PLACE), carried = 0;
    size_t count = 0;
    for (uint32_t i = form->opcode.result_count; i < form->opcode.slot_count; i++) {
        bool is_tied = form->opcode.slots[i].tied_to == 0;
        double cycles = is_tied ? in_place : kw_observed(seen, KW_TIME_CHAINS + (int)i);
        carried = is_tied ? in_place : carried;
        if (form->kinds[i] && count < KW_COUNT(row->latencies))
            row->latencies[count++] = cycles > 0 ? whole_cycles(cycles) : 0;
    }
    uint8_t longest = kw_measured_latency(row);
    bool are_equal = true;
    for (size_t i = 0; i < count; i++)
        are_equal &=
            (row->latencies[i] = row->latencies[i] ? row->latencies[i] : longest) == longest;
    if (are_equal)
        memset(row->latencies + 1, 0, sizeof row->latencies - 1);
    if (carried == 0 && in_place > 0.9 && in_place > 1.5 * kw_observed(seen, KW_TIME_ALONE))
        row->false_dependency = whole_cycles(in_place);
    return row->false_dependency ? in_place : carried;
}

/* No-ops show slots only to within one, so a second slot is believed only of a form that its ports
 * show to have a second micro-op. */
static double count_slots(const search *s, const kw_instruction_form *form) {
    double own = kw_observed(s->seen, KW_TIME_PADDED) * s->width - s->seen->padding;
    own = fmin(own, s->alone * s->width) - kw_form_preparations(form);
    int cycles = 0;
    for (uint32_t i = 0; i < s->lab->blocker_count; i++)
        cycles += s->cycles[i];
    double doubt = (cycles > 1 ? 0.6 : 1.6) + 0.02 * s->seen->padding;
    return kw_form_preparations(form) + (own < 1 + doubt ? 1 : round(own));
}

kw_measured_form kw_fit_form(const kw_lab *lab, const kw_instruction_form *form,
                             const kw_observations *seen) {
    const kw_hardware *hardware = lab->catalog->hardware;
    kw_measured_form row = {0};
    search s = {lab, seen, .width = lab->width, .alone = kw_observed(seen, KW_TIME_ALONE)};
    s.slots = count_slots(&s, form);
    lay_out(&s, form);
    while (improve(&s))
        continue;
    place_unseen(&s, form);
    s.slots = count_slots(&s, form);

    double loads[MOST_UNIONS], carried = write_latencies(form, seen, &row);
    find_loads(&s, loads);
    double explained = bound(&s, loads, 0, 0);
    row.hidden_limit = s.alone > unexplained * fmax(explained, carried / kw_form_pool_size(form));
    double shown = row.hidden_limit ? s.alone : explained;
    double scale = shown < 0.4 ? 100 : shown < 1 ? 50 : shown < 5 ? 10 : 2;
    row.throughput = (float)(round(shown * scale) / scale);
    write_ports(&s, &row);

    /* Whether an access shares its operation's slot depends on its address, as the model knows. */
    double own_slots = s.slots - kw_form_preparations(form);
    bool accesses = form->listed.loads || form->listed.stores;
    if (hardware->family->renamer.macro_ops || !accesses || own_slots > 3)
        row.slots = (uint16_t)KW_MIN(own_slots, UINT16_MAX);
    return row;
}
