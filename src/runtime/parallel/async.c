/* What MLIR's async dialect lowers to: coroutines that run on threads, and wait for one another.
 *
 * MLIR's own library for this needs libLLVM, and its threads know nothing of our calls. Here each
 * call has a task group, which gains workers as tasks appear, and does not end until they have
 * left. So a failure in a task is the call's failure, and no task outlives the memory that it uses.
 * All memory here is the call's, so one that fails with tasks half run leaks nothing.
 *
 * Tokens, values and groups are all one thing: a count of events that have yet to happen. */
#include "runtime/parallel/async.h"

#include "runtime/call.h"
#include "runtime/parallel/cores.h"
#include "runtime/parallel/threads.h"
#include "runtime/symbols.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A coroutine to resume, or else a group to tell. */
typedef struct task {
    struct task *next;
    void (*resume)(void *handle);
    void *handle;
} task;

typedef struct queue {
    task *first, *last;
} queue;

typedef struct future {
    _Atomic int64_t references, errors, members;
    int64_t pending;
    queue waiting;
    bool blocks_threads;
    kw_rt_content content;
    char *value; /* later in the same block */
} future;

typedef struct task_group {
    kw_rt_call *call;
    queue ready;
    int64_t queued, idle, blocked;
    _Atomic int64_t workers; /* read without the lock too */
    bool closing;            /* a worker that finds no task leaves */
    pthread_cond_t wakeup;
} task_group;

/* A thread, which is idle between task groups. */
typedef struct worker {
    struct worker *next;
    pthread_t thread;
    task_group *tasks; /* NULL stops it */
    sem_t assigned;
} worker;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER; /* a future is ready, or a worker gone */
static task_group without_call = {.closing = true, .wakeup = PTHREAD_COND_INITIALIZER};
static worker *idle_workers;
static _Thread_local task_group *current_group;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void start_afresh(void) {
    without_call = (task_group){.closing = true, .wakeup = PTHREAD_COND_INITIALIZER};
    pthread_cond_init(&progress, NULL);
    idle_workers = NULL;
    drop_lock();
}

static void guard_forks(void) {
    pthread_atfork(take_lock, drop_lock, start_afresh);
}

static void *allocate(size_t size) {
    static const kw_rt_site site = {.failure = KW_RT_OUT_OF_MEMORY};
    return kw_rt_alloc((int64_t)size, &site);
}

/* A worker is part of no call between its tasks, so the call is named. */
static void deallocate(kw_rt_call *call, void *memory) {
    if (call)
        kw_rt_buffers_release(&call->buffers, memory);
    free(memory);
}

/* The allocator's own pointer is kept just before the frame. */
static void *allocate_frame(uint64_t alignment, uint64_t size) {
    char *memory = allocate(sizeof memory + alignment + size), *frame = memory + sizeof memory;
    frame += -(uintptr_t)frame % alignment;
    memcpy(frame - sizeof memory, &memory, sizeof memory);
    return frame;
}

/* NULL is a frame that LLVM has put on the stack. */
static void free_frame(const char *frame) {
    if (!frame)
        return;
    void *memory;
    memcpy(&memory, frame - sizeof memory, sizeof memory);
    deallocate(kw_rt_current_call(), memory);
}

static task *create_task(void *handle, void (*resume)(void *)) {
    task *created = allocate(sizeof *created);
    *created = (task){NULL, resume, handle};
    return created;
}

static void push(queue *onto, task *added) {
    *(onto->first ? &onto->last->next : &onto->first) = added;
    onto->last = added;
}

/* Takes the first task by value. */
static task pop(kw_rt_call *call, queue *from) {
    task first = *from->first;
    deallocate(call, from->first);
    from->first = first.next;
    return first;
}

static bool has_failed(const kw_rt_call *call) {
    return call && call->failed;
}

static void serve(worker *self) {
    task_group *tasks = current_group = self->tasks;
    take_lock();
    while (tasks->queued || !tasks->closing) {
        if (!tasks->queued) {
            tasks->idle++;
            pthread_cond_wait(&tasks->wakeup, &lock);
            tasks->idle--;
            continue;
        }
        task next = pop(tasks->call, &tasks->ready);
        tasks->queued--;
        drop_lock();
        bool succeeded =
            !has_failed(tasks->call) && kw_rt_run(tasks->call, next.resume, next.handle);
        take_lock();
        if (!succeeded)
            pthread_cond_broadcast(&progress);
    }
    self->next = idle_workers;
    idle_workers = self;
    if (--tasks->workers == 0)
        pthread_cond_broadcast(&progress);
    drop_lock();
}

static void *work(void *argument) {
    for (worker *self = argument;; serve(self)) {
        TEMP_FAILURE_RETRY(sem_wait(&self->assigned));
        if (!self->tasks)
            return NULL;
    }
}

static void add_worker(task_group *tasks) {
    worker *next = idle_workers;
    if (next) {
        idle_workers = next->next;
    } else if (!(next = calloc(1, sizeof *next)) || sem_init(&next->assigned, 0, 0) != 0 ||
               pthread_create(&next->thread, NULL, work, next) != 0) {
        free(next);
        return;
    }
    kw_rt_cores_apply(kw_rt_cores_allowed(), next->thread);
    next->tasks = tasks;
    tasks->workers++;
    sem_post(&next->assigned);
}

/* The threads must be gone before an exported library's code is unmapped. */
__attribute__((destructor)) static void stop_workers(void) {
    take_lock();
    worker *next = idle_workers;
    idle_workers = NULL;
    drop_lock();
    for (worker *leaving; (leaving = next); free(leaving)) {
        next = leaving->next;
        leaving->tasks = NULL;
        sem_post(&leaving->assigned);
        pthread_join(leaving->thread, NULL);
    }
}

/* A worker that is blocked does not count, since what it waits for may still be in the queue. False
 * if there are tasks and nobody to run them. */
static bool ensure_workers(task_group *tasks) {
    if (tasks->queued > tasks->idle && tasks->workers - tasks->blocked < kw_rt_threads())
        add_worker(tasks);
    pthread_cond_signal(&tasks->wakeup);
    return !tasks->queued || tasks->workers > tasks->blocked;
}

_Noreturn static void fail_for_threads(void) {
    static const kw_rt_site site = {.text = "cannot start a thread for an async task",
                                    .failure = KW_RT_OTHER};
    drop_lock();
    kw_rt_fail(&site, 0, 0);
}

static void join_tasks(kw_rt_call *call) {
    task_group *tasks = call->task_group;
    take_lock();
    tasks->closing = true;
    pthread_cond_broadcast(&tasks->wakeup);
    pthread_cond_broadcast(&progress);
    while (tasks->workers)
        pthread_cond_wait(&progress, &lock);
    call->join_tasks = NULL;
    drop_lock();
    while (tasks->ready.first)
        pop(tasks->call, &tasks->ready);
    pthread_cond_destroy(&tasks->wakeup);
    deallocate(call, tasks);
}

static void execute(void *handle, void (*resume)(void *)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    kw_rt_call *call = kw_rt_current_call();
    task *added = create_task(handle, resume);
    task_group *spare = call && !call->join_tasks ? allocate(sizeof *spare) : NULL;

    take_lock();
    if (spare && !call->join_tasks) {
        *spare = (task_group){call, .wakeup = PTHREAD_COND_INITIALIZER};
        call->task_group = spare;
        call->join_tasks = join_tasks;
    } else if (spare) {
        deallocate(call, spare);
    }
    task_group *tasks = call ? call->task_group : &without_call;
    /* A task's own tasks go first, so that few are ever left blocked and holding a thread. */
    if (current_group && tasks->ready.first) {
        added->next = tasks->ready.first;
        tasks->ready.first = added;
    } else {
        push(&tasks->ready, added);
    }
    tasks->queued++;
    if (!ensure_workers(tasks))
        fail_for_threads();
    drop_lock();
}

bool kw_rt_has_stray_tasks(void) {
    return without_call.workers > 0;
}

static future *create(int64_t references, int64_t pending, size_t size) {
    /* A type's alignment divides its size, and a vector's is all of it. */
    size_t alignment = size ? size & -size : 1;
    future *created = allocate(sizeof *created + alignment + size);
    char *value = (char *)(created + 1);
    value += -(uintptr_t)value % alignment;
    *created = (future){references, .pending = pending, .value = value};
    return created;
}

/* A token or a value has a second reference, which its completion drops. */
static future *create_value(int64_t size) {
    return create(2, 1, size);
}

static future *create_token(void) {
    return create_value(0);
}

static future *create_group(int64_t size) {
    return create(1, size, 0);
}

static void add_references(future *object, int64_t count) {
    object->references += count;
}

static void adopt_content(future *object, kw_rt_content content) {
    object->content = content;
}

static void drop_references(future *object, int64_t count) {
    if ((object->references -= count) > 0)
        return;
    kw_rt_content content = object->errors ? KW_RT_HOLDS_NOTHING : object->content;
    void **pointers = (void **)object->value; /* a memref begins with its two */
    if (content == KW_RT_HOLDS_FUTURE)
        drop_references(pointers[0], 1);
    else if (content && kw_rt_release((uintptr_t)pointers[content == KW_RT_HOLDS_ALIGNED_POINTER]))
        kw_rt_free(pointers[0]);
    deallocate(kw_rt_current_call(), object);
}

/* Notes one event, and drops a reference. The last event runs those who wait, on this thread. */
static void advance(future *object, bool error) {
    object->errors += error;
    queue woken = {0};
    take_lock();
    if (--object->pending == 0) {
        woken = object->waiting;
        if (object->blocks_threads)
            pthread_cond_broadcast(&progress);
    }
    drop_lock();
    while (woken.first) {
        task next = pop(kw_rt_current_call(), &woken);
        if (next.resume)
            kw_rt_call_back(next.resume, next.handle);
        else
            advance(next.handle, object->errors > 0);
    }
    drop_references(object, 1);
}

static void complete(future *object) {
    advance(object, false);
}

static void complete_with_error(future *object) {
    advance(object, true);
}

/* False if the future is ready, and then the task is left to the caller. */
static bool defer(future *object, void *handle, void (*resume)(void *)) {
    task *later = create_task(handle, resume);
    take_lock();
    bool waits = object->pending > 0;
    if (waits)
        push(&object->waiting, later);
    else
        deallocate(kw_rt_current_call(), later);
    drop_lock();
    return waits;
}

static void await_then(future *object, void *handle, void (*resume)(void *)) {
    if (!defer(object, handle, resume))
        kw_rt_call_back(resume, handle);
}

static int64_t add_to_group(future *token, future *group) {
    int64_t rank = group->members++;
    add_references(group, 1);
    if (!defer(token, group, NULL))
        advance(group, token->errors > 0);
    return rank;
}

static void await(future *object) {
    kw_rt_call *call = kw_rt_current_call();
    task_group *tasks = current_group;
    take_lock();
    if (tasks && object->pending > 0) {
        tasks->blocked++;
        if (!ensure_workers(tasks)) {
            tasks->blocked--;
            fail_for_threads();
        }
    } else {
        tasks = NULL;
    }
    object->blocks_threads = true;
    while (object->pending > 0 && !has_failed(call))
        kw_rt_wait_briefly(&progress, &lock);
    if (tasks)
        tasks->blocked--;
    drop_lock();
    kw_rt_propagate(call);
}

static bool has_error(const future *object) {
    return object->errors > 0;
}

static void *value_of(future *object) {
    return object->value;
}

static int64_t worker_count(void) {
    return kw_rt_threads();
}

static void print_thread(void) {
    printf("Current thread id: %lu\n", (unsigned long)pthread_self());
}

#define HELPERS(X)                                                                                 \
    X(kw_rt_alloc_frame, allocate_frame)                                                           \
    X(kw_rt_adopt_content, adopt_content)                                                          \
    X(kw_rt_free_frame, free_frame)                                                                \
    X(mlirAsyncRuntimeCreateToken, create_token)                                                   \
    X(mlirAsyncRuntimeCreateValue, create_value)                                                   \
    X(mlirAsyncRuntimeCreateGroup, create_group)                                                   \
    X(mlirAsyncRuntimeAddRef, add_references)                                                      \
    X(mlirAsyncRuntimeDropRef, drop_references)                                                    \
    X(mlirAsyncRuntimeAddTokenToGroup, add_to_group)                                               \
    X(mlirAsyncRuntimeEmplaceToken, complete)                                                      \
    X(mlirAsyncRuntimeEmplaceValue, complete)                                                      \
    X(mlirAsyncRuntimeSetTokenError, complete_with_error)                                          \
    X(mlirAsyncRuntimeSetValueError, complete_with_error)                                          \
    X(mlirAsyncRuntimeIsTokenError, has_error)                                                     \
    X(mlirAsyncRuntimeIsValueError, has_error)                                                     \
    X(mlirAsyncRuntimeIsGroupError, has_error)                                                     \
    X(mlirAsyncRuntimeAwaitToken, await)                                                           \
    X(mlirAsyncRuntimeAwaitValue, await)                                                           \
    X(mlirAsyncRuntimeAwaitAllInGroup, await)                                                      \
    X(mlirAsyncRuntimeAwaitTokenAndExecute, await_then)                                            \
    X(mlirAsyncRuntimeAwaitValueAndExecute, await_then)                                            \
    X(mlirAsyncRuntimeAwaitAllInGroupAndExecute, await_then)                                       \
    X(mlirAsyncRuntimeGetValueStorage, value_of)                                                   \
    X(mlirAsyncRuntimeExecute, execute)                                                            \
    X(mlirAsyncRuntimGetNumWorkerThreads, worker_count) /* as MLIR spells it */                    \
    X(mlirAsyncRuntimePrintCurrentThreadId, print_thread)
KW_RT_HELPERS(kw_rt_async_helpers, HELPERS)
