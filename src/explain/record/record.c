/* Recording a program or a process, from start to end. */
#include "base/clock.h"
#include "base/error.h"
#include "explain/record/samplers.h"
#include "explain/record/supervisor.h"

#include <errno.h>
#include <sys/wait.h>

/* In a virtual machine, a sample can take 40 microseconds of the program's time. */
enum {
    USUAL_FREQUENCY = 800,
    TRACED_FREQUENCY = 500,
    MOST_FREQUENCY = 20000,
    LONGEST_SECONDS = 86400
};

static const double program_seconds = 30, process_seconds = 3;

typedef struct watched_thread {
    uint32_t thread;
    kw_task_times first, last;
} watched_thread;

typedef struct session {
    kw_record_options options;
    kw_recording *recording;
    kw_perf_sampler perf;
    kw_tracer tracer; /* with no `recording` unless it is the one that samples */
    int perf_refusal;
    KW_VEC(watched_thread) watched;
    bool was_stopped;
} session;

static kw_error *read_options(const kw_record_options *given, double seconds, session *s) {
    *s = (session){given ? *given : (kw_record_options){0}};
    if (!(s->options.seconds >= 0 && s->options.seconds <= LONGEST_SECONDS))
        return kw_error_create(KW_ERROR_USAGE, "a recording lasts from 0 to %d seconds",
                               LONGEST_SECONDS);
    if (s->options.frequency > MOST_FREQUENCY)
        return kw_error_create(KW_ERROR_USAGE, "the limit is %d samples a second", MOST_FREQUENCY);
    s->options.seconds = s->options.seconds > 0 ? s->options.seconds : seconds;
    return NULL;
}

static void start_sampling(session *s, const kw_task_ids *threads, kw_tracer tracer) {
    uint32_t frequency = s->options.frequency;
    s->recording->period = 1.0 / (frequency ? frequency : USUAL_FREQUENCY);
    if (kw_perf_sampler_open(s->recording, threads, !tracer.samples_root, s->options.stacks,
                             &s->perf))
        return;
    s->perf_refusal = errno;
    s->recording->period = 1.0 / (frequency ? frequency : TRACED_FREQUENCY);
    s->tracer = tracer;
}

/* Whichever thread was sampled last speaks for how long they wait for a core. */
static void watch_waiting(session *s) {
    uint32_t thread = s->tracer.recording ? s->tracer.latest_thread : s->perf.reader.latest_thread;
    kw_task_times times = thread ? kw_task_times_of(thread) : (kw_task_times){0};
    if (!times.running)
        return;
    KW_EACH (known, &s->watched) {
        if (known->thread == thread) {
            known->last = times;
            return;
        }
    }
    kw_vec_push(&s->watched, (watched_thread){thread, times, times});
}

static bool has_ended(int wake, uint32_t process) {
    if (wake >= 0)
        return poll(&(struct pollfd){wake, POLLIN}, 1, 0) > 0;
    char state = kw_task_state(process);
    kw_task_ids threads = kw_process_threads(process);
    bool ended = !state || (state == 'Z' && threads.count < 2);
    kw_vec_destroy(&threads);
    return ended;
}

static void sample_until_end(session *s, int wake, uint32_t process) {
    kw_recording *recording = s->recording;
    for (uint64_t start = kw_clock_ns(); !has_ended(wake, process) && !s->was_stopped;) {
        if (s->tracer.recording)
            kw_tracer_work(&s->tracer, wake);
        else
            kw_perf_sampler_work(&s->perf, wake);
        recording->seconds = (double)(kw_clock_ns() - start) / 1e9;
        watch_waiting(s);
        s->was_stopped =
            (recording->seconds >= s->options.seconds && !has_ended(wake, process)) ||
            (s->options.gives_up && s->options.gives_up(s->options.context, recording->seconds));
    }
    if (!s->tracer.recording)
        kw_perf_sampler_close(&s->perf);
}

/* Consumes the session, and the error. */
static kw_error *conclude(session *s, kw_error *error, kw_recording **recording) {
    kw_task_times total = {0};
    KW_EACH (known, &s->watched) {
        total.running += known->last.running - known->first.running;
        total.waiting += known->last.waiting - known->first.waiting;
    }
    s->recording->waiting_share = kw_waiting_share((kw_task_times){0}, total);
    kw_recording_finish(s->recording);
    if (!error && !s->recording->samples.count && s->tracer.refusal)
        error = kw_error_create(
            KW_ERROR_SYSTEM,
            "cannot sample %s: the system refuses both perf events (%s) and ptrace (%s)",
            s->recording->name, strerrordesc_np(s->perf_refusal),
            strerrordesc_np(s->tracer.refusal));
    if (s->tracer.recording)
        kw_recording_add_note(s->recording,
                              "This system refuses perf events, so ptrace took fewer samples, "
                              "which have no callers and may miss a brief process.");
    kw_vec_destroy(&s->watched);
    kw_vec_destroy(&s->tracer.threads);
    if (error)
        kw_recording_destroy(s->recording);
    *recording = error ? NULL : s->recording;
    return error;
}

static void tell_of_ending(const session *s, const kw_supervised *outcome) {
    kw_recording *recording = s->recording;
    const char *took = kw_duration(recording->seconds, &recording->arena);
    if (s->was_stopped)
        kw_recording_add_note(
            recording, "%s still running after %s, and %s ended.%s",
            outcome->ended ? "Processes that it started were" : "It was", took,
            outcome->ended ? "were" : "was",
            recording->seconds >= s->options.seconds ? " --seconds gives it longer." : "");
    if (!outcome->ended)
        return;
    int signal = WIFSIGNALED(outcome->status) ? WTERMSIG(outcome->status) : 0;
    recording->exit_status = signal ? 128 + signal : WEXITSTATUS(outcome->status);
    if (signal)
        kw_recording_add_note(recording, "It was killed by signal %d (%s).", signal,
                              strsignal(signal));
    else if (recording->exit_status)
        kw_recording_add_note(recording, "It exited with status %d.", recording->exit_status);
}

kw_error *kw_record_program(char *const *command, const kw_record_options *options,
                            kw_recording **recording) {
    session s;
    kw_supervisor supervisor;
    *recording = NULL;
    if (!command || !*command)
        return kw_error_create(KW_ERROR_USAGE, "the command names no program");
    KW_TRY(read_options(options, program_seconds, &s));
    KW_TRY(kw_supervisor_start(command, s.options.output, &supervisor));
    s.recording = kw_recording_create(*command);
    start_sampling(&s, &(kw_task_ids){&(uint32_t){supervisor.program}, 1},
                   (kw_tracer){s.recording, supervisor.process});
    kw_supervisor_release(&supervisor);
    sample_until_end(&s, supervisor.channel, 0);
    kw_supervised outcome = kw_supervisor_finish(&supervisor);
    tell_of_ending(&s, &outcome);
    errno = outcome.failure;
    return conclude(&s, outcome.failure ? kw_error_from_errno("cannot run %s", *command) : NULL,
                    recording);
}

kw_error *kw_record_process(int pid, const kw_record_options *options, kw_recording **recording) {
    session s;
    *recording = NULL;
    KW_TRY(read_options(options, process_seconds, &s));
    if (pid <= 0 || has_ended(-1, pid))
        return kw_error_create(KW_ERROR_NOT_FOUND, "there is no process %d", pid);
    char *name = kw_format("process %d", pid);
    s.recording = kw_recording_create(name);
    free(name);
    kw_task_ids family = kw_process_family(pid), threads = {0};
    KW_EACH (process, &family)
        KW_EACH_OF (thread, kw_process_threads(*process))
            kw_vec_push(&threads, *thread);
    start_sampling(&s, &threads, (kw_tracer){s.recording, pid, true});
    KW_EACH (process, &family)
        kw_record_maps(s.recording, *process, 0);
    kw_vec_destroy(&family);
    kw_vec_destroy(&threads);
    sample_until_end(&s, -1, pid);
    return conclude(&s, NULL, recording);
}
