/* Debian's kernels and most containers refuse perf events, but let a process trace its descendants.
 * A thread is traced only for the moment of a sample, so its signals and its children need no care
 * in between. One that sleeps is left alone, since stopping it could make its system call fail. */
#include "explain/record/samplers.h"

#include "base/clock.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__
static void read_state(const struct user_regs_struct *r, kw_arena *arena, kw_process_event *event) {
    const uint64_t values[KW_SAMPLED_REGISTERS] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
                                                   r->rsi, r->rdi, r->r8,  r->r9,  r->r10, r->r11,
                                                   r->r12, r->r13, r->r14, r->r15};
    bool in_system_call = (int64_t)r->orig_rax >= 0;
    event->sample.address = in_system_call ? 0 : r->rip;
    event->sample.registers = kw_arena_copy(arena, values, KW_COUNT(values), sizeof *values);
}
#else
static void read_state(const struct user_regs_struct *r, kw_arena *arena, kw_process_event *event) {
    (void)arena;
    event->sample.address = r->pc;
}
#endif

/* A signal that reaches the thread first stops it just as well, and is then passed on. */
static bool peek(kw_tracer *tracer, pid_t thread, struct user_regs_struct *registers) {
    int status;
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0) {
        tracer->refusal = errno == ESRCH ? tracer->refusal : errno;
        return false;
    }
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    if (TEMP_FAILURE_RETRY(waitpid(thread, &status, __WALL)) != thread || !WIFSTOPPED(status))
        return false;
    struct iovec room = {registers, sizeof *registers};
    bool read = ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &room) == 0;
    ptrace(PTRACE_DETACH, thread, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
    return read && room.iov_len == sizeof *registers;
}

/* Divides the thread's time since its latest stop, and returns the operating system's part. */
static uint64_t account(kw_traced_thread *traced) {
    uint64_t running = KW_MAX(traced->running, kw_task_times_of(traced->thread).running);
    uint64_t system = KW_MAX(traced->system, kw_task_system_time(traced->thread));
    uint64_t in_system = system - traced->system;
    traced->unsampled += (int64_t)(running - traced->running) - (int64_t)in_system;
    traced->running = running;
    traced->system = system;
    return in_system;
}

/* A thread that waits for a core is found where it lost it, and the scheduler takes a core away in
 * a system call far more often than the call's time warrants. So a stop in one is no sample, and
 * the operating system gets the time that it has counted for itself. Any other stop comes of an
 * interrupt, and stands for the thread's own time since the last such stop. */
static void sample(kw_tracer *tracer, kw_traced_thread *traced) {
    kw_recording *recording = tracer->recording;
    struct user_regs_struct registers;
    if (kw_task_times_of(traced->thread).running <= traced->running ||
        kw_task_state(traced->thread) != 'R' || !peek(tracer, (pid_t)traced->thread, &registers))
        return;
    kw_process_event event = {KW_EVENT_SAMPLE, traced->process, kw_clock_ns()};
    if (!traced->has_maps)
        kw_record_maps(recording, traced->process, event.time);
    KW_EACH (other, &tracer->threads)
        other->has_maps |= other->process == traced->process;
    event.sample.thread = tracer->latest_thread = traced->thread;
    event.sample.weight = account(traced);
    if (event.sample.weight)
        kw_recording_add(recording, event); /* with no address, it is the operating system's */
    read_state(&registers, &recording->arena, &event);
    if (event.sample.address && traced->unsampled > 0) {
        event.sample.weight = (uint64_t)traced->unsampled;
        traced->unsampled = 0;
        kw_recording_add(recording, event);
    }
}

/* What a thread did before it was found cannot be placed, and does not count. */
static kw_traced_thread follow(const kw_traced_threads *known, uint32_t process, uint32_t thread) {
    KW_EACH (old, known)
        if (old->thread == thread)
            return (kw_traced_thread){process, thread, old->running, old->system, old->unsampled};
    return (kw_traced_thread){process, thread, kw_task_times_of(thread).running,
                              kw_task_system_time(thread)};
}

static void find_threads(kw_tracer *tracer) {
    kw_traced_threads known = tracer->threads;
    tracer->threads = (kw_traced_threads){0};
    KW_EACH_OF (process, kw_process_family(tracer->root)) {
        if (*process == tracer->root && !tracer->samples_root)
            continue;
        KW_EACH_OF (thread, kw_process_threads(*process))
            kw_vec_push(&tracer->threads, follow(&known, *process, *thread));
    }
    kw_vec_destroy(&known);
}

/* The first turns are short, since a program starts by mapping libraries and making threads. */
void kw_tracer_work(kw_tracer *tracer, int wake) {
    size_t most = (size_t)(KW_SAMPLING_TURN_MS / 1e3 / tracer->recording->period);
    size_t rounds = KW_MIN(1 + tracer->recording->events.count / 8, most + 1);
    const struct timespec pause = {(time_t)tracer->recording->period,
                                   (long)(tracer->recording->period * 1e9) % 1000000000};
    find_threads(tracer);
    while (rounds-- && ppoll(&(struct pollfd){wake, POLLIN}, 1, &pause, NULL) == 0)
        KW_EACH (traced, &tracer->threads)
            sample(tracer, traced);
}
