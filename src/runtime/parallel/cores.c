#include "runtime/parallel/cores.h"

#include "runtime/parallel/cgroup.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Affinity may change at any time, but asking takes longer than a short loop does. */
enum { FRESH_NS = 250000 };

typedef struct affinity {
    int64_t expiry;
    cpu_set_t cores;
    long count;
} affinity;

static _Thread_local affinity own;

/* Each is 0 until it is read, and -1 if there is none. */
static atomic_long setting, quota;

static const affinity *current_affinity(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    int64_t now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
    affinity *known = &own;
    if (now < known->expiry)
        return known;
    known->expiry = now + FRESH_NS;
    cpu_set_t process;
    if (sched_getaffinity(0, sizeof known->cores, &known->cores) == 0 &&
        sched_getaffinity(getpid(), sizeof process, &process) == 0)
        CPU_OR(&known->cores, &known->cores, &process);
    known->count = CPU_COUNT(&known->cores);
    if (!known->count) /* the machine has more than a cpu_set_t holds */
        known->count = sysconf(_SC_NPROCESSORS_ONLN);
    return known;
}

const cpu_set_t *kw_rt_cores_allowed(void) {
    return &current_affinity(CLOCK_MONOTONIC)->cores;
}

void kw_rt_cores_apply(const cpu_set_t *cores, pthread_t thread) {
    pthread_setaffinity_np(thread, sizeof *cores, cores);
}

static long read_setting(void) {
    const char *text = getenv("KERNWRIGHT_THREADS");
    return text ? strtol(text, NULL, 10) : 0;
}

static long read_quota(void) {
    return kw_rt_cgroup_quota("");
}

static long read_once(atomic_long *value, long (*read)(void)) {
    if (!*value) {
        long found = read();
        *value = found > 0 ? (found < INT_MAX ? found : INT_MAX) : -1;
    }
    return *value;
}

/* Small kernels ask too, so this makes do with the cheaper clock, which lags the other. */
unsigned kw_rt_default_threads(void) {
    long chosen = read_once(&setting, read_setting);
    if (chosen > 0)
        return chosen;
    long cores = current_affinity(CLOCK_MONOTONIC_COARSE)->count;
    long most = read_once(&quota, read_quota);
    return most > 0 && most < cores ? most : cores > 0 ? cores : 1;
}

/* A forked child is often given settings of its own. */
static void forget(void) {
    setting = quota = 0;
    own.expiry = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget);
}
