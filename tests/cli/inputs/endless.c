/* Kernels that give back `n` if it is small, and otherwise never end. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

long spins(long n), sleeps(long n), allocates(long n), sorts(long n), deadlocks(long n);
long threads(long n), thread_fails(long n);

static _Atomic long work;

static int is_large(long n) {
    return n > 1000;
}

long spins(long n) {
    while (is_large(n))
        work++;
    return n;
}

long sleeps(long n) {
    while (is_large(n))
        sleep(1000);
    return n;
}

long allocates(long n) {
    while (is_large(n)) {
        void *volatile memory = malloc(100000);
        free(memory);
    }
    return n;
}

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* With this many, glibc's qsort holds memory from malloc while it calls back. */
long sorts(long n) {
    static int values[100000];
    while (is_large(n))
        qsort(values, 100000, sizeof *values, compare);
    return n;
}

long deadlocks(long n) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    while (is_large(n))
        pthread_mutex_lock(&lock);
    return n;
}

static void *spin_on_thread(void *n) {
    spins(*(long *)n);
    return NULL;
}

long threads(long n) {
    pthread_t started[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&started[i], NULL, spin_on_thread, &n);
    for (int i = 0; i < 3; i++)
        pthread_join(started[i], NULL);
    return n;
}

static pthread_barrier_t meeting;

static void *divide_and_meet(void *n) {
    work = 1000 / *(long *)n;
    pthread_barrier_wait(&meeting);
    return NULL;
}

/* For 0, its thread fails, and it is left to wait for that at a barrier. */
long thread_fails(long n) {
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    pthread_create(&thread, NULL, divide_and_meet, &n);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    return n;
}
