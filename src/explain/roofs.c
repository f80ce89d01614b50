#include "explain/roofs.h"

#include "base/clock.h"

#include <sys/mman.h>
#include <time.h>

enum { COPIES = 8, BYTES_TO_READ = 64 << 20, LARGEST_WORKING_SET = 256 << 20 };

/* The ports alone decide, so it does not matter that the copies depend on each other. */
static double amount_per_cycle(const kw_cpu_analysis *analysis, const char *setup, kw_probe probe) {
    kw_text text = {0};
    kw_text_put(&text, setup);
    for (int i = 0; i < COPIES; i++)
        kw_text_printf(&text, "\n%s", probe.text);

    size_t regions;
    kw_block *block = NULL;
    kw_prediction *prediction = NULL;
    kw_error *error =
        kw_reader_parse(analysis->reader, (kw_source){.bytes = kw_text_span(&text)}, &regions);
    error = error ? error : kw_reader_region(analysis->reader, 0, &block);
    error = error ? error : kw_predict(analysis->predictor, block, NULL, &prediction);
    double cycles = prediction ? prediction->limits[KW_LIMIT_PORTS] : 0;
    kw_error_destroy(error);
    kw_prediction_destroy(prediction);
    kw_block_destroy(block);
    kw_text_destroy(&text);
    return cycles > 0 ? COPIES * probe.amount / cycles : 0;
}

void kw_roofs_predict(const kw_cpu_analysis *analysis) {
    kw_probes probes = analysis->isa->probes(analysis->target);
    kw_report *report = analysis->report;
    report->peak_flops = amount_per_cycle(analysis, probes.setup, probes.flops);
    report->roofs[0] =
        (kw_roof){"L1", 0, amount_per_cycle(analysis, probes.setup, probes.loaded_bytes)};
    report->roof_count = 1;
}

static uint64_t thread_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

#ifdef __x86_64__
__attribute__((target("avx512f"))) static void read_lines(const char *bytes, size_t size) {
    typedef int line __attribute__((vector_size(64)));
    for (const volatile line *at = (const line *)bytes; size >= sizeof *at; size -= sizeof *at)
        (void)*at++;
}
#endif

/* The C library's memchr reads with the widest vectors that the CPU has, short of 512 bits. */
static void read_all(const char *bytes, size_t size) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) {
        read_lines(bytes, size);
        return;
    }
#endif
    const void *found = memchr(bytes, 0, size);
    __asm__ volatile("" : : "r"(found) : "memory");
}

/* The wall's clock is the quicker to read, but only the thread's stops while others have the core.
 */
static uint64_t time_reading(const char *bytes, size_t size) {
    uint64_t thread_start = thread_ns(), start = kw_clock_ns();
    read_all(bytes, size);
    uint64_t elapsed = kw_clock_ns() - start, used = thread_ns() - thread_start;
    return KW_MIN(elapsed, used);
}

static double bytes_per_second(size_t size) {
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return 0;
    madvise(bytes, size, MADV_HUGEPAGE);
    memset(bytes, 1, size);
    uint64_t fastest = UINT64_MAX;
    for (size_t pass = 0; pass < 2 + BYTES_TO_READ / size; pass++) {
        uint64_t elapsed = time_reading(bytes, size);
        fastest = KW_MIN(fastest, elapsed);
    }
    munmap(bytes, size);
    return 1e9 * (double)size / (double)KW_MAX(fastest, 1);
}

static void add_roof(kw_report *report, const char *name, uint64_t bytes, size_t working_set) {
    double rate =
        bytes_per_second(KW_MIN(working_set, LARGEST_WORKING_SET)) / report->cycles_per_second;
    if (rate > 0 && report->roof_count < KW_MAX_ROOFS)
        report->roofs[report->roof_count++] = (kw_roof){name, bytes, rate};
}

void kw_roofs_measure(kw_report *report) {
    static const char *const names[] = {[2] = "L2", "L3", "L4"};
    kw_host host;
    kw_host_describe(&host);
    uint64_t inner = 0;
    for (const kw_cpu_cache *cache = host.caches; cache < host.caches + host.cache_count; cache++) {
        if (strcmp(cache->kind, "instruction") == 0 || cache->level >= KW_COUNT(names))
            continue;
        if (cache->level == 1)
            report->roofs[0].bytes = cache->bytes;
        else if (inner && cache->bytes > inner) /* others may be using much of a shared cache */
            add_roof(report, names[cache->level], cache->bytes,
                     KW_MIN(cache->bytes / 2, 8 * inner));
        inner = cache->bytes;
    }
    add_roof(report, "main memory", 0, inner ? 3 * inner : LARGEST_WORKING_SET);
}
