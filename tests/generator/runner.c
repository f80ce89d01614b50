/* Calls the kernels of one object, with each array up against a page that cannot be touched:
 *
 *     runner OBJECT THREADS
 *
 * It uses only the public API, so it also runs under qemu and valgrind, and on other builds.
 * Standard input holds calls, and standard output gets a reply to each, in 64-bit words and bytes:
 *
 *     call       name[64] is_repeatable argument...
 *     argument   size against_end offset rank shape[rank] strides[rank] bytes[size]
 *     reply      size answer[size] size other_answer[size] leaked_bytes
 *     answer     1 message  |  0 (rank shape[rank] bytes)... (bytes of each argument)...
 *
 * A repeatable call is made again on one thread, and then by several callers at once. The other
 * answer is the first of theirs that differs, or is empty. */
#include <kernwright/module.h>

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { GUARD = 1 << 16, MOST = 256, CALLERS = 3, LEAK_TRIALS = 6, CPU_SECONDS = 60 };

typedef struct argument {
    char *bytes;
    size_t size, offset;
    bool against_end;
    kw_array view;
} argument;

typedef struct call {
    const kw_function *function;
    argument *arguments;
    bool is_repeatable;
    pthread_barrier_t *start;
    char *answer;
    size_t size;
} call;

static void insist(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "runner: %s\n", what);
        exit(1);
    }
}

static void succeed(kw_error *error) {
    insist(!error, error ? error->report : NULL);
}

static int64_t read_word(void) {
    int64_t word;
    insist(fread(&word, sizeof word, 1, stdin) == 1, "a call is cut short");
    return word;
}

static void write_word(FILE *file, int64_t word) {
    fwrite(&word, sizeof word, 1, file);
}

static argument read_argument(kw_element element) {
    argument a = {.view.element = element};
    a.size = read_word();
    a.against_end = read_word();
    a.offset = read_word();
    a.view.rank = (int32_t)read_word();
    for (int axis = 0; axis < a.view.rank; axis++)
        a.view.shape[axis] = read_word();
    for (int axis = 0; axis < a.view.rank; axis++)
        a.view.strides[axis] = read_word();
    a.bytes = malloc(a.size + 1);
    insist(a.bytes && fread(a.bytes, 1, a.size, stdin) == a.size, "an argument is cut short");
    return a;
}

static size_t room_for(const argument *a) {
    return (a->size / GUARD + 1) * GUARD;
}

static size_t start_of(const argument *a) {
    return GUARD + (a->against_end ? room_for(a) - a->size : 0);
}

static char *guarded_copy(const argument *a) {
    size_t size = room_for(a) + 2 * (size_t)GUARD;
    char *pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    insist(pages != MAP_FAILED && !mprotect(pages + GUARD, room_for(a), PROT_READ | PROT_WRITE),
           "no pages for an argument");
    return memcpy(pages + start_of(a), a->bytes, a->size);
}

static void release_copy(const argument *a, char *copy) {
    munmap(copy - start_of(a), room_for(a) + 2 * (size_t)GUARD);
}

static void write_result(FILE *file, kw_value *result) {
    kw_array dense, array = result->array;
    if (result->kind == KW_VALUE_SCALAR)
        array = (kw_array){result->scalar.element, .data = &result->scalar.i8};
    succeed(kw_array_clone(&array, &dense));
    write_word(file, dense.rank);
    fwrite(dense.shape, sizeof *dense.shape, dense.rank, file);
    fwrite(dense.data, kw_element_size(dense.element), kw_array_count(&dense), file);
    kw_array_destroy(&dense);
    kw_value_destroy(result);
}

static void *perform(void *context) {
    call *c = context;
    const kw_signature *entry = kw_function_signature(c->function);
    kw_value values[MOST], results[MOST];
    char *copies[MOST];
    size_t count = entry->argument_count;
    for (size_t i = 0; i < count; i++) {
        argument *a = &c->arguments[i];
        copies[i] = NULL;
        if (entry->arguments[i].kind == KW_TYPE_SCALAR) {
            values[i] = (kw_value){KW_VALUE_SCALAR, .scalar.element = a->view.element};
            memcpy(&values[i].scalar.c128, a->bytes, a->size);
        } else {
            copies[i] = guarded_copy(a);
            values[i] = (kw_value){KW_VALUE_ARRAY, .array = a->view};
            values[i].array.data = copies[i] + a->offset;
        }
    }
    if (c->start)
        pthread_barrier_wait(c->start);
    kw_error *error = kw_function_call(c->function, values, count, results, entry->result_count);

    FILE *file = open_memstream(&c->answer, &c->size);
    insist(file && !fflush(file) && c->answer, "no memory for an answer");
    write_word(file, error != NULL);
    if (error)
        fputs(error->report, file);
    for (size_t i = 0; !error && i < entry->result_count; i++)
        write_result(file, &results[i]);
    for (size_t i = 0; i < count; i++) {
        if (!error)
            fwrite(copies[i] ? copies[i] : c->arguments[i].bytes, 1, c->arguments[i].size, file);
        if (copies[i])
            release_copy(&c->arguments[i], copies[i]);
    }
    fclose(file);
    kw_error_destroy(error);
    return NULL;
}

static void keep_if_other(const call *first, call *again, call *other) {
    if (first->is_repeatable && !other->answer &&
        (again->size != first->size || memcmp(again->answer, first->answer, first->size) != 0))
        *other = *again;
    else
        free(again->answer);
}

static void perform_at_once(const call *first, call *other) {
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, CALLERS);
    pthread_t threads[CALLERS];
    call calls[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        calls[i] = (call){first->function, first->arguments, .start = &start};
        insist(!pthread_create(&threads[i], NULL, perform, &calls[i]), "no thread");
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        keep_if_other(first, &calls[i], other);
    }
    pthread_barrier_destroy(&start);
}

static int64_t heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

/* The runtime keeps spare blocks, so only a heap that grows with every call has a leak. */
static int64_t repeat_for_leak(const call *first, const kw_function *function, call *other) {
    int64_t growth = 1;
    for (int trial = 0; trial < LEAK_TRIALS && growth > 0; trial++) {
        call again = {function, first->arguments};
        growth = -heap_in_use();
        perform(&again);
        keep_if_other(first, &again, other);
        growth += heap_in_use();
    }
    return growth > 0 ? growth : 0;
}

static void serve(const kw_module *threaded, const kw_module *serial, const char *name) {
    static argument arguments[MOST];
    call first = {.arguments = arguments}, other = {0};
    const kw_function *alone;
    succeed(kw_module_find(threaded, name, &first.function));
    succeed(kw_module_find(serial, name, &alone));
    const kw_signature *entry = kw_function_signature(alone);
    insist(entry->argument_count <= MOST && entry->result_count <= MOST, "too many values");
    first.is_repeatable = read_word();
    for (size_t i = 0; i < entry->argument_count; i++)
        arguments[i] = read_argument(entry->arguments[i].element);

    perform(&first);
    int64_t leaked = 0;
    if (!kw_module_describe(serial)->uses_device)
        leaked = repeat_for_leak(&first, alone, &other);
    if (first.is_repeatable)
        perform_at_once(&first, &other);

    write_word(stdout, (int64_t)first.size);
    fwrite(first.answer, 1, first.size, stdout);
    write_word(stdout, (int64_t)other.size);
    if (other.answer)
        fwrite(other.answer, 1, other.size, stdout);
    write_word(stdout, leaked);
    fflush(stdout);
    free(first.answer);
    free(other.answer);
    for (size_t i = 0; i < entry->argument_count; i++)
        free(arguments[i].bytes);
}

#ifdef ENGINE_ALONE
#include "engine/module.h"

/* The real one needs LLVM's tables, which are not built for another architecture. */
kw_error *kw_require_features(const kw_manifest *manifest, bool compiled_here) {
    (void)manifest;
    (void)compiled_here;
    return NULL;
}
#endif

int main(int argc, char **argv) {
    insist(argc == 3, "usage: runner OBJECT THREADS");
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    kw_module *threaded, *serial;
    kw_module_options options = {.threads = strtoul(argv[2], NULL, 10), .no_cache = true};
    succeed(kw_module_load_file(argv[1], &options, &threaded));
    options.threads = 1;
    succeed(kw_module_load_file(argv[1], &options, &serial));
    for (char name[64]; fread(name, sizeof name, 1, stdin) == 1;)
        serve(threaded, serial, name);
    kw_module_destroy(threaded);
    kw_module_destroy(serial);
    return 0;
}
