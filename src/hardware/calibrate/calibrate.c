/* A calibration from start to end. A child times the forms, since one may fault or spoil the state
 * of its process. It goes over them three times, so that a busy spell spoils only one sample. */
#include <kernwright/calibrate.h>

#include "base/error.h"

#ifdef __x86_64__

#include "base/clock.h"
#include "base/process.h"
#include "hardware/calibrate/blockers.h"
#include "hardware/calibrate/fit.h"
#include "hardware/host.h"
#include "hardware/predictor.h"
#include "hardware/tables/pattern.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The seconds that finding the blockers may wait for a quiet core, those that all forms may, and
 * those after which a form that has a sample gets no more. */
static const double first_patience = 20, patience = 130, most_seconds = 160;

enum { POLL_MICROSECONDS = 100000 };

typedef struct outcome {
    _Atomic size_t done, total;
    bool finished;
    uint64_t timed, disturbed;
    double chained_arithmetic;
    char refusal[256];
    kw_measured_form rows[]; /* for each form; with no throughput if it was not measured */
} outcome;

typedef struct job {
    const kw_form_catalog *catalog;
    const char *wanted;
    outcome *out;
} job;

static uint64_t after(uint64_t start, double seconds) {
    return start + (uint64_t)(seconds * 1e9);
}

/* The child frees nothing: it is about to end. */
static void observe_all(void *context) {
    const job *j = context;
    const kw_instruction_form *forms = j->catalog->forms.items;
    uint64_t start = kw_clock_ns();
    kw_lab lab;
    kw_error *error = kw_lab_open(j->catalog, after(start, first_patience), &lab);
    if (error) {
        snprintf(j->out->refusal, sizeof j->out->refusal, "%s", error->message);
        return;
    }
    kw_find_blockers(&lab);
    j->out->chained_arithmetic = kw_time_chained_arithmetic(&lab);
    lab.watch.deadline = 0;
    KW_VEC(size_t) runnable = {0};
    for (size_t i = 0; i < j->catalog->forms.count; i++)
        if ((!j->wanted || kw_pattern_matches(j->wanted, forms[i].opcode.name)) &&
            kw_lab_can_run(&lab, &forms[i]))
            kw_vec_push(&runnable, i);
    j->out->total = runnable.count * KW_MOST_REPEATS;
    double extent = j->wanted ? (double)runnable.count / (double)j->catalog->forms.count : 1;
    kw_observations *seen = kw_alloc(j->catalog->forms.count, sizeof *seen);
    for (int pass = 0; pass < KW_MOST_REPEATS; pass++) {
        KW_EACH (i, &runnable) {
            double share = (double)j->out->done / (double)j->out->total;
            lab.watch.deadline = after(start, first_patience + patience * share * extent);
            if (pass == 0 || kw_clock_ns() < after(start, most_seconds))
                kw_observe(&lab, &forms[*i], &seen[*i]);
            if (pass + 1 == KW_MOST_REPEATS && kw_observed(&seen[*i], KW_TIME_ALONE) > 0)
                j->out->rows[*i] = kw_fit_form(&lab, &forms[*i], &seen[*i]);
            j->out->done++;
        }
    }
    j->out->timed = lab.watch.timed;
    j->out->disturbed = lab.watch.disturbed;
    j->out->finished = true;
}

static kw_error *run_child(job *j, const kw_calibrate_options *options) {
    pid_t child;
    KW_TRY(kw_child_start(observe_all, j, &child));
    while (waitpid(child, NULL, WNOHANG) == 0) {
        if (options->on_progress && j->out->done)
            options->on_progress(options->context, j->out->done, j->out->total);
        usleep(POLL_MICROSECONDS);
    }
    if (*j->out->refusal)
        return kw_error_create(KW_ERROR_SYSTEM, "%s", j->out->refusal);
    if (!j->out->finished)
        return kw_error_create(KW_ERROR_FAULT, "the process that ran the instructions died");
    return j->out->total ? NULL
                         : kw_error_create(KW_ERROR_NOT_FOUND, "this CPU has no form like '%s'",
                                           j->wanted ? j->wanted : "*");
}

/* No chain runs through a form whose only source is memory. It is as slow as its twin, whose name
 * has an `r` for that `m`, and which stands a few places after it. */
static void borrow_latencies(const kw_form_catalog *catalog, kw_measured_form *rows) {
    enum { REACH = 40 };
    for (size_t i = 0; i < catalog->forms.count; i++) {
        const char *name = catalog->forms.items[i].opcode.name, *memory = strchr(name, 'm');
        if (!memory || kw_measured_latency(&rows[i]) || !rows[i].ports->cycles ||
            catalog->forms.items[i].listed.stores)
            continue;
        char *twin =
            kw_format("%.*sr%s", (int)(memory - name), name, memory + 1 + (memory[1] == 'b'));
        for (size_t j = i; j < KW_MIN(i + REACH, catalog->forms.count); j++)
            if (strcmp(catalog->forms.items[j].opcode.name, twin) == 0)
                rows[i].latencies[0] = kw_measured_latency(&rows[j]);
        free(twin);
    }
}

static kw_error *measure_forms(const kw_form_catalog *catalog, const kw_calibrate_options *options,
                               kw_calibration_result *result) {
    size_t count = catalog->forms.count, size = sizeof(outcome) + count * sizeof(kw_measured_form);
    job j = {catalog, options->forms};
    KW_TRY(kw_map_shared(size, (void **)&j.out));
    kw_error *error = run_child(&j, options);
    if (!error) {
        borrow_latencies(catalog, j.out->rows);
        const char **names = kw_alloc(count, sizeof *names);
        for (size_t i = 0; i < count; i++) {
            names[i] = catalog->forms.items[i].opcode.name;
            result->forms += j.out->rows[i].throughput > 0;
        }
        kw_calibration heading = {catalog->model->cpu.name, catalog->hardware->family,
                                  kw_host_processor(), j.out->chained_arithmetic};
        result->table = kw_calibration_print(&heading, names, j.out->rows, count);
        result->disturbed = (double)j.out->disturbed / (double)j.out->timed;
        free(names);
    }
    munmap(j.out, size);
    return error;
}

kw_error *kw_calibrate(const kw_calibrate_options *options, kw_calibration_result *result) {
    *result = (kw_calibration_result){0};
    if (options && options->forms && !kw_pattern_is_sound(options->forms))
        return kw_error_create(KW_ERROR_USAGE, "the brackets of '%s' do not pair", options->forms);
    kw_predictor *predictor;
    KW_TRY(kw_predictor_for_calibration(&predictor));
    kw_form_catalog catalog;
    kw_error *error = kw_form_catalog_init(predictor->model, &predictor->hardware, &catalog);
    if (!error)
        error = measure_forms(&catalog, options ? options : &(kw_calibrate_options){0}, result);
    kw_form_catalog_destroy(&catalog);
    kw_predictor_destroy(predictor);
    return error;
}

#else

kw_error *kw_calibrate(const kw_calibrate_options *options, kw_calibration_result *result) {
    (void)options;
    *result = (kw_calibration_result){0};
    return kw_error_create(KW_ERROR_UNSUPPORTED, "only an x86-64 CPU can be calibrated");
}

#endif
