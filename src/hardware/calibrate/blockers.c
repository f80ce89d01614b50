/* An instruction's throughput tells how many ports it has. Two that are mixed in that proportion
 * take a cycle if they share none, and longer the more they share. So each candidate gets the units
 * that best explain its mixes with those before it. Time cannot tell a port's name: among sets that
 * explain as much, the one nearest to the model's wins. */
#include "hardware/calibrate/blockers.h"

#include "base/bits.h"

#include <math.h>

/* The simplest first. */
static const char *const candidates[] = {
    "CMP64rr",    "BT64ri8",       "IMUL64rri32", "RORX64ri",     "PDEP64rr",    "LZCNT64rr",
    "BLSR64rr",   "VPORrr",        "VMULPSrr",    "VADDPSrr",     "VPSLLWri",    "VPMULLWrr",
    "VPADDDrr",   "VPSHUFBrr",     "VSHUFPSrri",  "VPACKSSWBrr",  "VPALIGNRrri", "VCVTDQ2PSrr",
    "VPSADBWrr",  "VAESENCrr",     "VPERMPSYrr",  "VMOVPDI2DIrr", "VPMOVMSKBrr", "KANDWkk",
    "KSHIFTLWki", "VPHMINPOSUWrr",
};

/* Hardware chooses ports less well than it might, so a mix may be slower than its bound. */
static const double fastest = 0.94, slowest = 1.2;

typedef struct candidate {
    kw_blocker blocker;
    double mixes[KW_MOST_BLOCKERS]; /* with each of the lab's; 0 if they cannot meet */
} candidate;

static double least_time(kw_lab *lab, const kw_blocker *blocker, const kw_blocker *other) {
    enum { REPEATS = 7 };
    double least[2] = {INFINITY, INFINITY};
    for (int i = 0; i < REPEATS; i++) {
        double time = kw_time_blockers(lab, blocker->form, KW_MAX(blocker->ports, 1),
                                       other ? other->form : NULL, other ? other->ports : 0);
        least[1] = fmin(least[1], fmax(least[0], time));
        least[0] = fmin(least[0], time);
    }
    return least[1]; /* the very least may come of a disturbed clock */
}

static uint64_t units_for(const kw_hardware *hardware, const kw_instruction_form *form) {
    if (kw_form_is_scalar(form) || !hardware->family->vector_scheduler)
        return kw_hardware_units(hardware, hardware->arithmetic.uses->resource);
    uint64_t units = 0;
    for (uint32_t unit = 0; unit < hardware->cpu.unit_count; unit++)
        units |= hardware->roles[unit] == KW_UNIT_VECTOR ? kw_bit(unit) : 0;
    return units;
}

/* INFINITY if some mix rules the units out. */
static double misfit(const kw_lab *lab, const candidate *c, uint64_t units) {
    const kw_hardware *hardware = lab->catalog->hardware;
    double total = 0;
    for (uint32_t i = 0; i < lab->blocker_count; i++) {
        const kw_blocker *other = &lab->blockers[i];
        uint32_t shared = kw_hardware_count_ports(hardware, units | other->units);
        double ratio = c->mixes[i] * fmin(shared, lab->width) / (c->blocker.ports + other->ports);
        if (c->mixes[i] > 0)
            total += ratio < fastest || ratio > slowest ? INFINITY : fabs(ratio - 1);
    }
    const kw_work *listed = &c->blocker.form->listed.work;
    uint64_t expected = listed->count ? kw_hardware_units(hardware, listed->uses->resource) : 0;
    return total + 1e-3 * kw_count_bits(units ^ expected);
}

static uint64_t choose_units(const kw_lab *lab, const candidate *c) {
    const kw_hardware *hardware = lab->catalog->hardware;
    uint64_t all = units_for(hardware, c->blocker.form), best = 0;
    double least = INFINITY;
    for (uint64_t units = all; units; units = (units - 1) & all) {
        if (kw_hardware_count_ports(hardware, units) != c->blocker.ports)
            continue;
        double error = misfit(lab, c, units);
        best = error < least ? units : best;
        least = fmin(least, error);
    }
    return best;
}

static void try_candidate(kw_lab *lab, const kw_instruction_form *form) {
    const kw_hardware *hardware = lab->catalog->hardware;
    candidate c = {{form}};
    double alone = least_time(lab, &c.blocker, NULL), ports = alone > 0 ? round(1 / alone) : 0;
    if (ports < 1 || alone * ports < fastest || alone * ports > slowest)
        return;
    c.blocker.ports = (uint32_t)ports;
    for (uint32_t i = 0; i < lab->blocker_count; i++)
        if (lab->blockers[i].units & units_for(hardware, form))
            c.mixes[i] = least_time(lab, &c.blocker, &lab->blockers[i]);
    c.blocker.units = choose_units(lab, &c);
    bool is_new = c.blocker.units;
    for (uint32_t i = 0; i < lab->blocker_count; i++)
        is_new &= lab->blockers[i].units != c.blocker.units;
    if (is_new)
        lab->blockers[lab->blocker_count++] = c.blocker;
}

void kw_find_blockers(kw_lab *lab) {
    for (size_t i = 0; i < KW_COUNT(candidates) && lab->blocker_count < KW_MOST_BLOCKERS; i++) {
        const kw_instruction_form *form = kw_form_named(lab->catalog, candidates[i]);
        if (form)
            try_candidate(lab, form);
    }
}
