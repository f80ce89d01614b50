/* Two clocks send SIGPROF. ITIMER_PROF works everywhere and reaches whichever thread is running,
 * but only at the kernel's tick. So its first signal to a thread also gives that thread a fine
 * clock of its own, from perf_event_open. Every thread is covered, whoever started it, and where
 * perf events are forbidden the ticks still make a profile. Neither wakes a sleeping thread. */
#include "listeners/sampler.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "listeners/layers.h"
#include "listeners/unwind.h"
#include "loader/lifetime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { TICK_MICROSECONDS = 4000, MOST_CLOCKS = 320, MOST_FRAMES = 128, CAPACITY = 128 << 20 };

static atomic_bool busy, sampling;
static atomic_uint handlers; /* that are running now */

static struct {
    const kw_code *code;
    uint32_t period; /* in microseconds */
    char *memory;
    atomic_size_t size;
    _Atomic uint64_t outside;
    struct {
        _Atomic pid_t thread;
        int fd;
    } clocks[MOST_CLOCKS];
    atomic_uint clock_count;
    bool coarse;
    struct sigaction old_action;
    struct itimerval old_timer;
} sampler;

static bool has_clock(pid_t thread) {
    for (size_t i = 0; i < KW_MIN(sampler.clock_count, MOST_CLOCKS); i++)
        if (sampler.clocks[i].thread == thread)
            return true;
    return false;
}

static bool start_clock(pid_t thread) {
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = sampler.period * 1000ULL,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    size_t slot = sampler.clock_count++;
    if (slot >= MOST_CLOCKS)
        return false;
    int fd = sampler.clocks[slot].fd =
        kw_fd_private((int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
    if (fd < 0 || fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, thread}) != 0 ||
        fcntl(fd, F_SETSIG, SIGPROF) != 0 || fcntl(fd, F_SETFL, O_ASYNC) != 0)
        return false;
    sampler.clocks[slot].thread = thread;
    return true;
}

static void record(pid_t thread, uint32_t weight, const ucontext_t *context) {
    uintptr_t addresses[MOST_FRAMES];
    size_t count = 0, depth = 0;
    kw_unwinder unwinder = kw_unwinder_at(context);
    kw_images_hold();
    do {
        addresses[count++] = unwinder.address;
        if (unwinder.address - sampler.code->base < sampler.code->size)
            depth = count;
    } while (count < MOST_FRAMES && kw_unwinder_step(&unwinder));
    kw_images_release();

    size_t size = kw_sample_size(depth), start = sampler.size;
    do {
        if (depth == 0 || start + size > CAPACITY) {
            sampler.outside += depth == 0;
            return;
        }
    } while (!atomic_compare_exchange_weak(&sampler.size, &start, start + size));
    kw_sample *sample = (kw_sample *)(sampler.memory + start);
    *sample = (kw_sample){thread, weight, kw_layer_timer_current(), depth};
    memcpy(sample->addresses, addresses, depth * sizeof *addresses);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    (void)signal;
    int saved_errno = errno;
    pid_t thread = gettid();
    handlers++;
    if (sampling && info->si_code == POLL_IN) {
        record(thread, sampler.period, context);
    } else if (sampling && !has_clock(thread)) {
        record(thread, TICK_MICROSECONDS, context);
        if (!sampler.coarse)
            start_clock(thread);
    }
    handlers--;
    errno = saved_errno;
}

kw_error *kw_sampler_start(const kw_code *code, uint32_t frequency) {
    if (atomic_exchange(&busy, true))
        return kw_error_create(KW_ERROR_USAGE, "another profile is running in this process");
    memset(&sampler, 0, sizeof sampler);
    sampler.code = code;
    sampler.period = 1000000 / frequency;
    if (!(sampler.memory = malloc(CAPACITY))) {
        busy = false;
        return kw_error_create(KW_ERROR_LIMIT, "cannot allocate room for samples");
    }
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, &sampler.old_action);
    sampler.coarse = !start_clock(gettid());
    sampling = true;
    const struct timeval tick = {0, TICK_MICROSECONDS};
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, &sampler.old_timer);
    return NULL;
}

kw_samples kw_sampler_stop(void) {
    sampling = false;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    while (handlers)
        sched_yield();
    for (size_t i = 0; i < KW_MIN(sampler.clock_count, MOST_CLOCKS); i++) {
        if (sampler.clocks[i].fd >= 0) {
            fcntl(sampler.clocks[i].fd, F_SETFL, 0); /* a forked child may hold it open */
            close(sampler.clocks[i].fd);
        }
    }
    /* Ignoring a signal discards those that are pending, whose default effect is to kill. */
    signal(SIGPROF, SIG_IGN);
    sigaction(SIGPROF, &sampler.old_action, NULL);
    setitimer(ITIMER_PROF, &sampler.old_timer, NULL);
    kw_samples taken = {sampler.memory, sampler.size, sampler.outside, sampler.coarse};
    busy = false;
    return taken;
}
