#include "loader/lock.h"

#include <pthread.h>

/* A recursive mutex would not do: it belongs to a thread ID, which a fork changes. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned depth;

static void guard_forks(void) {
    pthread_atfork(kw_loader_lock, kw_loader_unlock, kw_loader_unlock);
}

void kw_loader_lock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    if (depth++ == 0)
        pthread_mutex_lock(&mutex);
}

void kw_loader_unlock(void) {
    if (--depth == 0)
        pthread_mutex_unlock(&mutex);
}
