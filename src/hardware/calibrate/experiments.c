#include "hardware/calibrate/experiments.h"

#include "base/error.h"

#include <math.h>

enum { MOST_BESIDE = 360, CHAIN_POOL = 4 };

static const double agreement = 0.03, slowest_mixed = 24;
static const double excess_work = 1.3; /* that stands beside a form, over the form's own time */

static const kw_piece no_op = {{0x0f, 0x1f, 0x00}, 3};

static bool emit(kw_lab *lab, const kw_instruction_form *form, kw_form_use use) {
    return kw_form_emit(lab->catalog, form, use, &lab->pieces);
}

static double time_emitted(kw_lab *lab, bool complete, uint32_t copies) {
    lab->pieces.count = complete ? lab->pieces.count : 0;
    return kw_stopwatch_time(&lab->watch, &lab->pieces) / copies;
}

static kw_piece piece_of(kw_lab *lab, const kw_instruction_form *blocker) {
    kw_pieces pieces = {0};
    kw_form_emit(lab->catalog, blocker, (kw_form_use){KW_SPARE}, &pieces);
    kw_piece piece = pieces.count ? pieces.items[pieces.count - 1] : no_op;
    kw_vec_destroy(&pieces);
    return piece;
}

/* Independent copies, each followed by `count` of the filler. */
static double time_among(kw_lab *lab, const kw_instruction_form *form, kw_piece filler,
                         uint32_t count) {
    uint32_t copies = KW_MIN(kw_form_pool_size(form), KW_MAX(MOST_BESIDE / (count + 1), 1));
    bool complete = true;
    for (uint32_t i = 0; i < copies; i++) {
        complete &= emit(lab, form, (kw_form_use){(int)i});
        for (uint32_t j = 0; j < count; j++)
            kw_vec_push(&lab->pieces, filler);
    }
    return time_emitted(lab, complete, copies);
}

double kw_time_blockers(kw_lab *lab, const kw_instruction_form *form, uint32_t count,
                        const kw_instruction_form *other, uint32_t other_count) {
    kw_piece own = piece_of(lab, form), others = other_count ? piece_of(lab, other) : own;
    for (uint32_t i = 0; i < KW_MAX(count, other_count); i++) {
        if (i < count)
            kw_vec_push(&lab->pieces, own);
        if (i < other_count)
            kw_vec_push(&lab->pieces, others);
    }
    return time_emitted(lab, true, 1);
}

/* A result in the flags first goes to a general register, which takes a cycle. */
static double time_chain(kw_lab *lab, const kw_instruction_form *form, uint32_t operand) {
    bool in_flags = !form->opcode.result_count;
    kw_register_kind from = in_flags ? KW_GENERAL_REGISTER : form->kinds[0];
    kw_transfer_form transfer = lab->transfers[from][form->kinds[operand]];
    if (from != form->kinds[operand] && !transfer.form)
        return 0;
    int copies = (int)KW_MIN(kw_form_pool_size(form), CHAIN_POOL);
    bool complete = true;
    for (int i = 0; i < copies; i++) {
        complete &= emit(lab, form, (kw_form_use){i, operand + 1, (i + copies - 1) % copies});
        if (in_flags)
            complete &= emit(lab, lab->flag_reader, (kw_form_use){i});
        if (transfer.form)
            complete &= emit(lab, transfer.form, (kw_form_use){i, 2, i});
    }
    double cycles = time_emitted(lab, complete, copies);
    return cycles > 0 ? KW_MAX(cycles - in_flags - transfer.latency, 1) : 0;
}

static bool can_chain(const kw_instruction_form *form, uint32_t operand) {
    const kw_mc_opcode *opcode = &form->opcode;
    return operand >= opcode->result_count && form->kinds[operand] &&
           opcode->slots[operand].tied_to < 0 && !form->listed.stores &&
           (opcode->result_count || form->writes_flags);
}

/* Where vectors have ports of their own, a form is mixed only with the kinds that it touches. */
static bool may_meet(const kw_lab *lab, const kw_instruction_form *form,
                     const kw_blocker *blocker) {
    if (!lab->catalog->hardware->family->vector_scheduler)
        return true;
    return kw_form_is_scalar(blocker->form)
               ? kw_form_is_scalar(form) || kw_form_has(form, KW_GENERAL_REGISTER)
               : !kw_form_is_scalar(form);
}

/* What stands beside the form must take longer than it, and not be held up by renaming. */
static void plan(const kw_lab *lab, const kw_instruction_form *form, kw_observations *seen) {
    double alone = kw_observed(seen, KW_TIME_ALONE);
    seen->padding = (uint16_t)KW_MIN(ceil(lab->width * (excess_work * alone + 1)), MOST_BESIDE);
    for (uint32_t i = 0; i < lab->blocker_count && alone < slowest_mixed; i++) {
        double ports = lab->blockers[i].ports;
        if (may_meet(lab, form, &lab->blockers[i]))
            seen->blocking[i] = (uint16_t)KW_MAX(ceil(ports * excess_work * alone), ports);
    }
}

static double take_time(kw_lab *lab, const kw_instruction_form *form, const kw_observations *seen,
                        int time) {
    if (time == KW_TIME_ALONE || time == KW_TIME_PADDED)
        return time_among(lab, form, no_op, time == KW_TIME_PADDED ? seen->padding : 0);
    if (time == KW_TIME_IN_PLACE)
        return form->opcode.result_count && !form->listed.stores
                   ? time_emitted(lab, emit(lab, form, (kw_form_use){0}), 1)
                   : 0;
    if (time < KW_TIME_MIXES)
        return can_chain(form, time - KW_TIME_CHAINS) ? time_chain(lab, form, time - KW_TIME_CHAINS)
                                                      : 0;
    uint32_t count = seen->blocking[time - KW_TIME_MIXES];
    return count ? time_among(lab, form, piece_of(lab, lab->blockers[time - KW_TIME_MIXES].form),
                              count)
                 : 0;
}

bool kw_lab_can_run(kw_lab *lab, const kw_instruction_form *form) {
    return time_emitted(lab, emit(lab, form, (kw_form_use){0}), 1) > 0;
}

void kw_observe(kw_lab *lab, const kw_instruction_form *form, kw_observations *seen) {
    for (int time = 0; time < KW_TIMES; time++) {
        float *samples = seen->samples[time];
        uint8_t *count = &seen->counts[time];
        if (*count < 2 || (*count == 2 && fabsf(samples[0] - samples[1]) > agreement * samples[0]))
            samples[(*count)++] = (float)take_time(lab, form, seen, time);
        if (!seen->padding)
            plan(lab, form, seen);
    }
}

double kw_observed(const kw_observations *seen, int time) {
    const float *s = seen->samples[time];
    if (seen->counts[time] < KW_MOST_REPEATS)
        return seen->counts[time] < 2 ? s[0] : KW_MIN(s[0], s[1]);
    return KW_MAX(KW_MIN(s[0], s[1]), KW_MIN(KW_MAX(s[0], s[1]), s[2]));
}

/* Only a round trip can be timed, so each way is taken to be half of it. */
static void find_transfers(kw_lab *lab) {
    static const struct {
        kw_register_kind from, to;
        const char *there, *back;
    } pairs[] = {
        {KW_GENERAL_REGISTER, KW_VECTOR_REGISTER, "VMOVDI2PDIrr", "VMOVPDI2DIrr"},
        {KW_GENERAL_REGISTER, KW_MASK_REGISTER, "KMOVWkr", "KMOVWrk"},
        {KW_MASK_REGISTER, KW_VECTOR_REGISTER, "VPMOVM2DZ128rk", "VPMOVD2MZ128kr"},
    };
    for (size_t i = 0; i < KW_COUNT(pairs); i++) {
        kw_transfer_form *there = &lab->transfers[pairs[i].from][pairs[i].to];
        kw_transfer_form *back = &lab->transfers[pairs[i].to][pairs[i].from];
        there->form = kw_form_named(lab->catalog, pairs[i].there);
        back->form = kw_form_named(lab->catalog, pairs[i].back);
        bool exists = there->form && back->form;
        double trip = exists ? INFINITY : 0;
        for (int repeat = 0; exists && repeat < KW_MOST_REPEATS && trip > 0; repeat++)
            trip = fmin(trip, round(time_chain(lab, there->form, 1)));
        back->latency = floor(trip / 2);
        there->latency = trip - back->latency;
        if (trip == 0)
            there->form = back->form = NULL;
    }
}

double kw_time_chained_arithmetic(kw_lab *lab) {
    enum { LENGTH = 9 };
    static const kw_piece start = {{0x48, 0x89, 0xf8}, 3}; /* mov rax, rdi */
    static const kw_piece link = {{0x4c, 0x31, 0xe8}, 3};  /* xor rax, r13 */
    kw_observations seen = {.counts = {KW_MOST_REPEATS}};
    for (int repeat = 0; repeat < KW_MOST_REPEATS; repeat++) {
        for (int i = 0; i <= LENGTH; i++)
            kw_vec_push(&lab->pieces, i ? link : start);
        seen.samples[0][repeat] = (float)time_emitted(lab, true, LENGTH);
    }
    double cycles = kw_observed(&seen, 0);
    return cycles * LENGTH * lab->width > (LENGTH + 1) * (1 + agreement) && cycles < 1 ? cycles : 0;
}

static double find_width(kw_lab *lab) {
    const kw_instruction_form *plain = kw_form_named(lab->catalog, "CMP64rr");
    kw_observations seen = {.counts[KW_TIME_PADDED] = KW_MOST_REPEATS, .padding = 17};
    for (int repeat = 0; repeat < KW_MOST_REPEATS; repeat++)
        seen.samples[KW_TIME_PADDED][repeat] = (float)take_time(lab, plain, &seen, KW_TIME_PADDED);
    return (seen.padding + 1) / kw_observed(&seen, KW_TIME_PADDED);
}

kw_error *kw_lab_open(const kw_form_catalog *catalog, uint64_t deadline, kw_lab *lab) {
    *lab = (kw_lab){catalog, .flag_reader = kw_form_named(catalog, "CMOV32rr")};
    KW_TRY(kw_stopwatch_open(catalog->hardware->cpu.width, &lab->watch));
    lab->watch.deadline = deadline;
    lab->width = find_width(lab);
    find_transfers(lab);
    return NULL;
}
