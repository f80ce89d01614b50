#include "hardware/host.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "target/target.h"

#include <kernwright/measure.h>

#include <pthread.h>
#include <stdio.h>

/* A CPU that has `feature` though its name does not promise it is at least `cpu`. The first row
 * that holds counts. Only AMD has SSE4a. */
static const struct {
    const char *feature, *beside, *cpu;
} giveaways[] = {
    {"avx512vp2intersect", "sse4a", "znver5"},
    {"avx512f", "sse4a", "znver4"},
    {"vaes", "sse4a", "znver3"},
    {"amx-fp16", "avx512f", "graniterapids"},
    {"avx512fp16", "avx512f", "sapphirerapids"},
    {"avx512vbmi2", "avx512f", "icelake-server"},
};

/* It takes fewer cycles than its `threshold` only on a CPU that has the feature. */
typedef struct probe {
    const char *assembly;
    double threshold;
} probe;

static const probe second_fma_unit = {
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11\n vfmadd231ps %zmm14, %zmm15, %zmm\\n\n .endr", 9};
static const probe move_elimination = {".rept 4\n mov %rax, %rbx\n mov %rbx, %rax\n .endr", 6};

static kw_target *native; /* NULL where LLVM's tables cannot be loaded */

static void find_native(void) {
    kw_error_destroy(kw_target_create(NULL, &native));
}

static const kw_target *host(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_native);
    return native;
}

static bool has_by_attribute(const kw_target *target, const char *name) {
    kw_feature feature = {0};
    kw_error_destroy(kw_target_explain(target, name, &feature));
    return feature.origin == KW_FEATURE_FROM_ATTRIBUTE;
}

const char *kw_real_cpu(const kw_target *target) {
    const char *named = kw_target_describe(target)->cpu;
    if (!host() || strcmp(kw_target_describe(host())->cpu, named) != 0)
        return named;
    for (size_t i = 0; i < KW_COUNT(giveaways); i++)
        if (kw_target_enables(target, giveaways[i].beside) &&
            has_by_attribute(target, giveaways[i].feature) &&
            has_by_attribute(host(), giveaways[i].feature))
            return giveaways[i].cpu;
    return named;
}

bool kw_is_host_cpu(const kw_target *target) {
    return host() &&
           strcmp(kw_target_describe(target)->architecture,
                  kw_target_describe(host())->architecture) == 0 &&
           strcmp(kw_real_cpu(target), kw_real_cpu(host())) == 0;
}

const kw_cpu_family *kw_host_family(void) {
    return host() ? kw_family_of(kw_real_cpu(host())) : NULL;
}

kw_processor kw_host_processor(void) {
    static const char *const keys[] = {"vendor_id", "cpu family", "model", "stepping", "microcode"};
    enum { LONGEST = 13 };
    char values[KW_COUNT(keys)][LONGEST] = {0}, line[256];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && *line != '\n') {
        kw_span rest = kw_span_of(line), key = {0};
        kw_span_next(&rest, ':', &key);
        for (size_t i = 0; i < KW_COUNT(keys); i++)
            if (kw_span_is(kw_span_trim(key), keys[i]))
                sscanf(rest.data, " %12[A-Za-z0-9]", values[i]);
    }
    if (file)
        fclose(file);
    kw_processor processor;
    snprintf(processor.model, sizeof processor.model, "%s-%.8s-%.8s-%.8s",
             *values[0] ? values[0] : "unknown", values[1], values[2], values[3]);
    snprintf(processor.microcode, sizeof processor.microcode, "%s",
             *values[4] ? values[4] : "unknown");
    return processor;
}

static kw_error *time_probe(kw_reader *reader, const char *assembly, double patience,
                            kw_measurement *measurement) {
    size_t regions;
    kw_block *block;
    KW_TRY(kw_reader_parse(reader, (kw_source){"probe", kw_span_of(assembly)}, &regions));
    KW_TRY(kw_reader_region(reader, 0, &block));
    kw_error *error = kw_measure(block, &(kw_measure_options){.patience = patience}, measurement);
    kw_block_destroy(block);
    return error;
}

/* Other work can only slow a probe down, so a glance at a fast one is enough. A slow one is
 * believed only if it had the core to itself. */
static void run_probe(kw_reader *reader, const probe *asked, bool *has) {
    static const double patiences[] = {1e-6, 0.1};
    for (size_t i = 0; i < KW_COUNT(patiences); i++) {
        kw_measurement took = {0};
        kw_error *error = time_probe(reader, asked->assembly, patiences[i], &took);
        bool is_fast = took.cycles < asked->threshold, failed = error != NULL;
        kw_error_destroy(error);
        if (!failed && (is_fast || !took.disturbed)) {
            *has = is_fast;
            return;
        }
    }
}

void kw_host_probe(const kw_model *model, kw_variant *variant) {
    kw_reader *reader;
    kw_error_destroy(kw_reader_create(model, &(kw_reader_options){.encode = true}, &reader));
    if (reader && host() && kw_target_enables(host(), "avx512f"))
        run_probe(reader, &second_fma_unit, &variant->second_fma_unit);
    if (reader && !variant->eliminates_moves)
        run_probe(reader, &move_elimination, &variant->eliminates_moves);
    kw_reader_destroy(reader);
}
