/* The parent's side of a measurement: it prepares the program, forks, and puts the child's report
 * into words. The child limits its own time, so the parent has only to wait. */
#include <kernwright/measure.h>

#include "assembly/block_errors.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/process.h"

#ifdef __x86_64__

#include "hardware/host.h"
#include "hardware/measure/timing.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

static const double default_seconds = 2, most_seconds = 1e6;

static const char *describe_stop(const kw_sandbox_stop *stop, double seconds, kw_arena *arena) {
    if (stop->signal == SIGPROF)
        return kw_arena_format(arena, "had not finished after %g s", seconds);
    if (stop->too_many_pages)
        return kw_arena_format(arena, "touches more than %d pages of memory", KW_MOST_PAGES);
    if (stop->has_address)
        return kw_arena_format(arena, "touches 0x%" PRIxPTR ", where no memory can be mapped",
                               stop->address);
    switch (stop->signal) {
    case SIGILL:
        return "is not an instruction that this CPU runs";
    case SIGFPE:
        return "divides by zero, or its quotient overflows";
    case SIGTRAP:
        return "traps";
    default:
        return "faults: it is privileged, or its address is misaligned or out of range";
    }
}

static kw_error *read_report(const kw_timing_report *report, const kw_block *block, double seconds,
                             kw_arena *arena, kw_measurement *measurement) {
    *measurement = report->measurement;
    if (report->outcome == KW_TIMING_DONE)
        return NULL;
    if (report->outcome == KW_TIMING_LOST)
        return kw_error_create(KW_ERROR_FAULT, "the process that ran the block died");
    if (report->outcome == KW_TIMING_REFUSED) {
        errno = report->refusal;
        return kw_error_from_errno("cannot set up a process to run the block");
    }
    const char *what = describe_stop(&report->stop, seconds, arena);
    if (report->stopped_in >= block->count || report->stop.signal == SIGPROF)
        return kw_error_create(KW_ERROR_FAULT, "the block %s", what);
    return kw_error_about(KW_ERROR_FAULT, &block->instructions[report->stopped_in], "%s", what);
}

/* A core's other thread can stay busy for many seconds. Once the machine has been quiet, that is
 * worth waiting out. Each wait that comes to nothing halves the next, for a machine that never is.
 */
static _Atomic unsigned patience_ms = 2000;
enum { LEAST_PATIENCE_MS = 500, MOST_PATIENCE_MS = 8000 };

typedef struct timing_job {
    kw_timed_program *program;
    kw_timing_limits limits;
    kw_timing_report *report;
} timing_job;

static void time_program(void *context) {
    const timing_job *job = context;
    kw_time_program(job->program, job->limits, job->report);
}

static kw_error *run_child(kw_timed_program *program, kw_measure_options options,
                           kw_timing_report *report) {
    const kw_cpu_family *family = kw_host_family();
    kw_timing_limits limits = {family ? family->renamer.width : 0, options.seconds,
                               options.patience > 0 ? options.patience : patience_ms / 1e3};
    KW_TRY(kw_child_run(time_program, &(timing_job){program, limits, report}, &(int){0}));
    if (report->outcome == KW_TIMING_DONE && options.patience == 0)
        patience_ms = report->measurement.disturbed ? KW_MAX(patience_ms / 2, LEAST_PATIENCE_MS)
                                                    : MOST_PATIENCE_MS;
    return NULL;
}

kw_error *kw_measure(const kw_block *block, const kw_measure_options *given,
                     kw_measurement *measurement) {
    kw_measure_options options = given ? *given : (kw_measure_options){0};
    *measurement = (kw_measurement){0};
    KW_TRY(kw_block_check(block));
    if (strcmp(block->cpu->architecture, "x86_64") != 0)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "a block for %s cannot run on this machine",
                               block->cpu->architecture);
    if (!(options.seconds >= 0 && options.seconds <= most_seconds && options.patience >= 0 &&
          options.patience <= most_seconds))
        return kw_error_create(KW_ERROR_USAGE, "a time limit must be from 0 to %.0f seconds",
                               most_seconds);
    options.seconds = options.seconds > 0 ? options.seconds : default_seconds;
    kw_timing_report *report;
    KW_TRY(kw_map_shared(sizeof *report, (void **)&report));

    kw_arena arena = {0};
    kw_timed_program program;
    kw_error *error = kw_program_make(block, options, &arena, &program);
    error = error ? error : run_child(&program, options, report);
    error = error ? error : read_report(report, block, options.seconds, &arena, measurement);
    munmap(report, sizeof *report);
    kw_arena_destroy(&arena);
    return error;
}

#else

kw_error *kw_measure(const kw_block *block, const kw_measure_options *options,
                     kw_measurement *measurement) {
    (void)options;
    *measurement = (kw_measurement){0};
    KW_TRY(kw_block_check(block));
    return kw_error_create(KW_ERROR_UNSUPPORTED, "blocks can be measured only on x86-64");
}

#endif
