/* For LLVM IR: a constructor, a thread-local, a thread and an OpenMP region. */
#include <pthread.h>

static volatile long start;
static _Thread_local long own = 5;

__attribute__((constructor)) static void construct(void) {
    start = 100;
}

static void *add(void *sum) {
    *(long *)sum += ++own;
    return NULL;
}

long total(long n);

long total(long n) {
    long sum = start;
    pthread_t thread;
    pthread_create(&thread, NULL, add, &sum);
    pthread_join(thread, NULL);
#pragma omp parallel for reduction(+ : sum)
    for (long i = 0; i < n; i++)
        sum += i;
    return sum;
}
