/* The pool. Each worker has its own share of a loop's tiles, so that repeated calls find their data
 * in the same core's cache; one that has finished steals from the others' shares.
 *
 * The caller is worker 0, and never waits for another to arrive. It opens a gate, wakes the others
 * and starts work; then it closes the gate, and waits only for those that came in. */
#include "runtime/parallel/threads.h"

#include "runtime/call.h"
#include "runtime/parallel/cores.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    GATE_OPEN = 1 << 30,
    CALLER_SLEEPS = 1 << 29, /* the bits below count the workers inside */
    CHUNKS_PER_SHARE = 16,   /* a share is taken in chunks, so that some is left to steal */
    SPINS_PER_YIELD = 512,   /* some ten microseconds */
    YIELDS_BEFORE_SLEEP = 16,
    YIELDS_PER_LOOK = 4,
};

typedef struct worker {
    _Alignas(128) _Atomic int64_t next;
    int64_t end;
    _Alignas(128) sem_t wake;
    pthread_t thread;
    atomic_bool has_tiles;
} worker;

static struct {
    atomic_bool busy, stopping;
    int64_t threads; /* workers 1 to this have one */
    cpu_set_t cores; /* the affinity that they were given */
    _Alignas(128) atomic_uint gate;
    struct {
        kw_rt_task *task;
        void *arguments;
        int64_t width, chunk;
        kw_rt_call *call;
        femode_t rounding;
        int core; /* the caller's */
    } loop;
    worker workers[KW_RT_MAX_THREADS];
} pool;

int64_t kw_rt_threads(void) {
    kw_rt_call *call = kw_rt_current_call();
    unsigned count = call ? call->threads : 0;
    if (!count) {
        unsigned usual = kw_rt_default_threads();
        /* The default follows the affinity, but all of one call must see the same. */
        if (!call || atomic_compare_exchange_strong(&call->threads, &count, usual))
            count = usual;
    }
    return count < KW_RT_MAX_THREADS ? count : KW_RT_MAX_THREADS;
}

/* One turn of a busy wait, which now and then offers the core to a thread that has work. */
static void spin(unsigned turn) {
    if (turn % SPINS_PER_YIELD == 0)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void take_tiles(void *argument) {
    int64_t index = (worker *)argument - pool.workers, chunk = pool.loop.chunk;
    for (int64_t i = 0; i < pool.loop.width; i++) {
        worker *share = &pool.workers[(index + i) % pool.loop.width];
        for (int64_t begin; (begin = atomic_fetch_add(&share->next, chunk)) < share->end;) {
            if (pool.loop.call && pool.loop.call->failed)
                return;
            int64_t end = begin + chunk < share->end ? begin + chunk : share->end;
            pool.loop.task(pool.loop.arguments, begin, end, index);
        }
    }
}

/* Loops tend to follow each other closely, and waking a sleeper takes longer than many do. */
static void await_wake(worker *own) {
    for (unsigned turn = 1; turn < SPINS_PER_YIELD * YIELDS_BEFORE_SLEEP; turn++) {
        if (sem_trywait(&own->wake) == 0)
            return;
        spin(turn);
    }
    sem_wait(&own->wake);
}

static bool pass_gate(void) {
    unsigned gate = pool.gate;
    while (gate & GATE_OPEN)
        if (atomic_compare_exchange_weak(&pool.gate, &gate, gate + 1))
            return true;
    return false;
}

/* On a busy machine Linux wakes a thread on its waker's core, and may leave the two there to take
 * turns for a long time. */
static void leave_callers_core(void) {
    cpu_set_t allowed, others;
    if (sched_getcpu() != pool.loop.core || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        CPU_COUNT(&allowed) < pool.loop.width)
        return;
    others = allowed;
    CPU_CLR(pool.loop.core, &others);
    sched_setaffinity(0, sizeof others, &others);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/* A wake-up may be left over from a loop that has ended, so it promises nothing. */
static void *work(void *argument) {
    worker *own = argument;
    pthread_setname_np(pthread_self(), "kernwright");
    while (await_wake(own), !pool.stopping) {
        if (!pass_gate())
            continue;
        if (own - pool.workers < pool.loop.width) {
            leave_callers_core();
            fesetmode(&pool.loop.rounding);
            atomic_store_explicit(&own->has_tiles, true, memory_order_relaxed);
            kw_rt_run(pool.loop.call, take_tiles, own);
            atomic_store_explicit(&own->has_tiles, false, memory_order_relaxed);
        }
        if (--pool.gate == CALLER_SLEEPS)
            sem_post(&pool.workers[0].wake);
    }
    return NULL;
}

/* A forked child has only the thread that forked. */
static void forget_threads(void) {
    pool.threads = 0;
    pool.gate = 0;
    pool.busy = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

/* The threads must be gone before an exported library's code is unmapped. */
__attribute__((destructor)) static void stop_threads(void) {
    if (atomic_exchange(&pool.busy, true))
        return;
    pool.stopping = true;
    for (int64_t i = 1; i <= pool.threads; i++)
        sem_post(&pool.workers[i].wake);
    for (int64_t i = 1; i <= pool.threads; i++)
        pthread_join(pool.workers[i].thread, NULL);
}

/* Starts as many as the system allows. They leave the program's signals to its own threads. */
static void start_threads(int64_t wanted) {
    static const int their_own[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof their_own / sizeof *their_own; i++)
        sigdelset(&blocked, their_own[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    sem_init(&pool.workers[0].wake, 0, 0);
    while (pool.threads < wanted) {
        worker *next = &pool.workers[pool.threads + 1];
        sem_init(&next->wake, 0, 0);
        if (pthread_create(&next->thread, NULL, work, next) != 0)
            break;
        kw_rt_cores_apply(&pool.cores, next->thread);
        pool.threads++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void update_affinity(void) {
    const cpu_set_t *allowed = kw_rt_cores_allowed();
    if (CPU_EQUAL(allowed, &pool.cores))
        return;
    pool.cores = *allowed;
    for (int64_t i = 1; i <= pool.threads; i++)
        kw_rt_cores_apply(allowed, pool.workers[i].thread);
}

typedef struct serial_loop {
    kw_rt_task *task;
    void *arguments;
    int64_t count;
} serial_loop;

static void run_serially(void *argument) {
    const serial_loop *loop = argument;
    loop->task(loop->arguments, 0, loop->count, 0);
}

static void divide_tiles(int64_t count, int64_t workers) {
    int64_t begin = 0;
    for (int64_t i = 0; i < workers; i++) {
        pool.workers[i].next = begin;
        pool.workers[i].end = begin += count / workers + (i < count % workers);
    }
    pool.loop.width = workers;
    pool.loop.chunk = (count - 1) / (workers * CHUNKS_PER_SHARE) + 1;
}

static bool is_running(pthread_t thread) {
    clockid_t clock;
    struct timespec before = {0}, after = {0};
    pthread_getcpuclockid(thread, &clock);
    clock_gettime(clock, &before);
    clock_gettime(clock, &after);
    return before.tv_nsec != after.tv_nsec;
}

/* A worker that has lost its core to another process would hold its tiles for milliseconds. */
static bool adopt_stalled_worker(void) {
    for (int64_t i = 1; i < pool.loop.width; i++) {
        if (!pool.workers[i].has_tiles || is_running(pool.workers[i].thread))
            continue;
        cpu_set_t here;
        CPU_ZERO(&here);
        CPU_SET(sched_getcpu(), &here);
        kw_rt_cores_apply(&here, pool.workers[i].thread);
        kw_rt_cores_apply(&pool.cores, pool.workers[i].thread);
        return true;
    }
    return false;
}

static void await_workers(void) {
    pool.gate -= GATE_OPEN;
    for (unsigned turn = 1; pool.gate; turn++) {
        if (turn % (SPINS_PER_YIELD * YIELDS_PER_LOOK) == 0 && adopt_stalled_worker()) {
            if (atomic_fetch_or(&pool.gate, CALLER_SLEEPS))
                TEMP_FAILURE_RETRY(sem_wait(&pool.workers[0].wake));
            return;
        }
        spin(turn);
    }
}

void kw_rt_parallel(kw_rt_task *task, void *arguments, int64_t count, int64_t workers) {
    if (workers > count)
        workers = count;
    if (workers <= 1 || atomic_exchange(&pool.busy, true)) {
        kw_rt_call_back(run_serially, &(serial_loop){task, arguments, count});
        return;
    }
    update_affinity();
    if (pool.threads < workers - 1)
        start_threads(workers - 1);

    kw_rt_call *call = kw_rt_current_call();
    pool.loop.task = task;
    pool.loop.arguments = arguments;
    pool.loop.call = call;
    fegetmode(&pool.loop.rounding);
    pool.loop.core = sched_getcpu();
    divide_tiles(count, workers);
    pool.gate = GATE_OPEN;
    for (int64_t i = 1; i < workers && i <= pool.threads; i++)
        sem_post(&pool.workers[i].wake);

    kw_rt_run(call, take_tiles, &pool.workers[0]);
    await_workers();
    pool.busy = false;
    kw_rt_propagate(call);
}
