/* What is timed for each form. All times are cycles for one instruction of it.
 *
 *     alone      independent copies                       its throughput
 *     in place   copies with one destination              a dependency on that, true or false
 *     chains     each copy feeds a source of the next     its latency from that source
 *     padded     among no-ops                             its slots of renaming
 *     mixes      among the copies of a blocker            its work on that blocker's ports
 *
 * A blocker is an instruction of one micro-op, whose copies keep a known set of ports busy. The
 * method is that of Abel and Reineke (ASPLOS 2019), with time in place of counters. */
#ifndef KW_HARDWARE_CALIBRATE_EXPERIMENTS_H
#define KW_HARDWARE_CALIBRATE_EXPERIMENTS_H

#include "hardware/calibrate/stopwatch.h"

enum { KW_MOST_BLOCKERS = 14 };

typedef struct kw_blocker {
    const kw_instruction_form *form;
    uint64_t units;
    uint32_t ports;
} kw_blocker;

/* An instruction that takes a result to another kind of register, so that a chain can close. */
typedef struct kw_transfer_form {
    const kw_instruction_form *form;
    double latency;
} kw_transfer_form;

typedef struct kw_lab {
    const kw_form_catalog *catalog;
    kw_stopwatch watch;
    kw_pieces pieces;
    kw_blocker blockers[KW_MOST_BLOCKERS];
    uint32_t blocker_count;
    kw_transfer_form transfers[KW_REGISTER_KINDS][KW_REGISTER_KINDS]; /* from, to */
    const kw_instruction_form *flag_reader;
    double width; /* the slots that a long loop gets in a cycle, which may be fewer than renaming
                     has */
} kw_lab;

/* The deadline is the stopwatch's. */
kw_error *kw_lab_open(const kw_form_catalog *catalog, uint64_t deadline, kw_lab *lab);

enum {
    KW_TIME_ALONE,
    KW_TIME_IN_PLACE,
    KW_TIME_PADDED,
    KW_TIME_CHAINS, /* one for each operand */
    KW_TIME_MIXES = KW_TIME_CHAINS + KW_MC_MOST_OPERANDS,
    KW_TIMES = KW_TIME_MIXES + KW_MOST_BLOCKERS,
    KW_MOST_REPEATS = 3,
};

/* A zeroed one has no times yet. A time is 0 if it does not apply. */
typedef struct kw_observations {
    float samples[KW_TIMES][KW_MOST_REPEATS];
    uint8_t counts[KW_TIMES];
    uint16_t padding, blocking[KW_MOST_BLOCKERS]; /* the instructions beside each of the form's */
} kw_observations;

bool kw_lab_can_run(kw_lab *lab, const kw_instruction_form *form);

/* Takes another sample of each time that has fewer than two, or two that disagree. */
void kw_observe(kw_lab *lab, const kw_instruction_form *form, kw_observations *seen);

/* The best estimate from the samples. */
double kw_observed(const kw_observations *seen, int time);

/* The cycles of `count` copies of a blocker beside `other_count` of another, which may be 0. */
double kw_time_blockers(kw_lab *lab, const kw_instruction_form *form, uint32_t count,
                        const kw_instruction_form *other, uint32_t other_count);

/* The cycles for each operation of short chains that run side by side, as in compiled loops; or 0
 * if renaming is what limits them. */
double kw_time_chained_arithmetic(kw_lab *lab);

#endif
