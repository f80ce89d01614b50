/* The CPUs of an export, and which of two is the better to run. */
#include "compiler/llvm/export/export.h"

#include "target/spec.h"
#include "target/target.h"

static kw_error *check_target(const kw_target *target) {
    const kw_target_info *info = kw_target_describe(target);
    if (strchr(info->triple, '-') && !strstr(info->triple, "-linux"))
        return kw_error_create(KW_ERROR_UNSUPPORTED, "an export runs on Linux, not on %s",
                               info->triple);
    if (strcmp(info->architecture, "riscv64") == 0 && !kw_target_enables(target, "d"))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "Linux on RISC-V needs at least -mattr=+m,+a,+d,+c");
    return NULL;
}

/* LLVM's features also hold hints for tuning, of which an old CPU may have many. */
static int count_extensions(const kw_target *target) {
    const kw_table_rows *rows = &target->catalog->rows;
    int count = 0;
    for (size_t word = 0; word < KW_COUNT(target->enabled.words); word++) {
        uint64_t extensions = target->enabled.words[word];
        for (size_t i = 0; i < rows->cpu_count; i++)
            extensions &= ~rows->cpus[i].tuning.words[word];
        count += __builtin_popcountll(extensions);
    }
    return count;
}

static bool is_better(const kw_target *a, const kw_target *b) {
    if (a->info.vector_bits != b->info.vector_bits)
        return a->info.vector_bits > b->info.vector_bits;
    /* AVX alone has its wide vectors for floats only. */
    if (kw_target_enables(a, "avx2") != kw_target_enables(b, "avx2"))
        return kw_target_enables(a, "avx2");
    return count_extensions(a) > count_extensions(b);
}

/* Of two that are as good, the one that is listed later ends up later. */
static kw_error *add_target(const char *spec, kw_targets *targets) {
    kw_target *target;
    KW_TRY(kw_target_create(spec, &target));
    KW_TRY(check_target(target));
    KW_EACH (known, targets)
        if (strcmp((*known)->info.text, target->info.text) == 0)
            return NULL;
    kw_vec_push(targets, target);
    for (kw_target **at = &targets->items[targets->count - 1];
         at > targets->items && is_better(at[-1], target); at--) {
        at[0] = at[-1];
        at[-1] = target;
    }
    return NULL;
}

kw_error *kw_export_targets(const char *spec, kw_targets *targets) {
    json_t *keys;
    KW_TRY(kw_spec_parse(spec ? spec : "native", &keys));
    const char *list = json_string_value(json_object_get(keys, "mcpu"));
    if (!list || !strchr(list, ','))
        return add_target(spec, targets);

    kw_arena arena = {0};
    json_t *one = json_copy(keys);
    for (kw_span rest = kw_span_of(list), cpu; kw_span_next(&rest, ',', &cpu);) {
        cpu = kw_span_trim(cpu);
        if (!cpu.size)
            return kw_error_create(KW_ERROR_INPUT, "the list of CPUs '%.200s' has an empty name",
                                   list);
        json_object_set_new(one, "mcpu", json_stringn(cpu.data, cpu.size));
        KW_TRY(add_target(kw_spec_json(one, &arena), targets));
    }
    return NULL;
}
