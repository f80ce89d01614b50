/* A program whose time goes where its first argument says. Tests find lines by their comments. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static float data[4096];
volatile float sink;

static int has_time_left(double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9 < seconds;
}

__attribute__((noipa)) float total(const float *a, long n) {
    float sum = 0;
    for (long i = 0; i < n; i++) /* total */
        sum += a[i];
    return sum;
}

__attribute__((noipa)) float filter(const float *a, long n) {
    float state = 0;
    for (long i = 0; i < n; i++) /* filter */
        state = state * 0.5f + a[i];
    return state;
}

__attribute__((noipa)) void scale(float *to, const float *from, long n) {
    for (long i = 0; i < n; i++) /* scale */
        to[i] = from[i] * 0.5f + 1;
}

__attribute__((noipa)) unsigned long hash(unsigned long n) {
    unsigned long value = 1;
    for (unsigned long i = 0; i < n; i++) /* hash */
        value = value * value + i;
    return value;
}

__attribute__((noipa)) long fibonacci(long n) {
    long volatile result = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    return result;
}

__attribute__((noipa)) float spread(const float *a, long n) {
    float sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[i];
    for (long i = 0; i < n; i++)
        sum -= a[i];
    for (long i = 0; i < n; i++)
        sum += a[i + 1];
    for (long i = 0; i < n; i++)
        sum -= a[i + 1];
    return sum;
}

__attribute__((noipa)) float nest(const float *a, long n) {
    float sum = 0;
    for (long row = 0; row < n; row++) { /* nest */
        for (long i = 0; i < n; i++)
            sum += a[i];
        for (long i = 0; i < n; i++)
            sum *= a[i];
        sum = 1 / (1 / (1 / (1 / (sum + 1) + 1) + 1) + 1);
    }
    return sum;
}

static void *work(void *name) {
    while (has_time_left(strcmp(name, "endless") ? 0.2 : 1e9)) {
        for (int i = 0; i < 200; i++) {
            if (strcmp(name, "overlap") == 0)
                scale(data + 1, data, 4000);
            else if (strcmp(name, "recursion") == 0)
                sink = fibonacci(18);
            else if (strcmp(name, "spread") == 0)
                sink = spread(data, 1000) + total(data, 1700);
            else if (strcmp(name, "nest") == 0)
                sink = nest(data, 40);
            else if (strcmp(name, "long") == 0)
                sink = i ? 0 : hash(30000000);
            else if (strcmp(name, "system") == 0)
                sink = getrandom(data, sizeof data, 0);
            else
                sink = total(data, 3000) + filter(data, 100);
        }
    }
    return NULL;
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    pthread_t thread;
    if (strcmp(mode, "thread") == 0)
        return pthread_create(&thread, NULL, work, "") || pthread_join(thread, NULL);
    if (strcmp(mode, "child") == 0 && fork())
        return wait(NULL) < 0;
    if (strcmp(mode, "endless") == 0) {
        signal(SIGTERM, SIG_IGN);
        if (count > 2 && !fork())
            setsid();
        printf("%d\n", getpid());
        fflush(stdout);
    }
    work((void *)mode);
    if (strcmp(mode, "crash") == 0)
        abort();
    for (int letter; strcmp(mode, "echo") == 0 && (letter = getchar()) != EOF;)
        putchar(letter);
    for (int i = 2; i < count; i++)
        printf("[%s]", words[i]);
    return strcmp(mode, "echo") == 0 ? 7 : 0;
}
