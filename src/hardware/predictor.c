/* Picks the model for a target: a family of hardware, with a table of measurements if there is one,
 * or else LLVM's tables alone. */
#include "hardware/predictor.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "hardware/host.h"
#include "target/target.h"

#include <kernwright/calibrate.h>

static kw_error *create_model(const kw_target *target, kw_model **model) {
    const kw_target_info *info = kw_target_describe(target);
    const char *cpu = kw_real_cpu(target);
    if (strcmp(cpu, info->cpu) == 0)
        return kw_model_create(target, model);
    char *spec = kw_format("-mtriple=%s -mcpu=%s", info->triple, cpu);
    kw_target *real = NULL;
    kw_error *error = kw_target_create(spec, &real);
    error = error ? error : kw_model_create(real, model);
    kw_target_destroy(real);
    free(spec);
    return error;
}

static void name_table(kw_predictor *predictor) {
    kw_chosen_table *chosen = &predictor->measured;
    kw_arena *arena = &chosen->table.arena;
    predictor->info.calibration = chosen->path ? chosen->path : KW_BUILT_IN_CALIBRATION;
    predictor->info.evidence =
        kw_arena_format(arena, "%s; calibrated by %s (%s, microcode %s)", predictor->info.evidence,
                        chosen->path ? chosen->path : "the built-in table",
                        chosen->table.processor.model, chosen->table.processor.microcode);
}

/* `family` is for a CPU that has none of its own, and no table to name one. It may be NULL. */
static kw_error *fill_predictor(kw_predictor *predictor, const kw_target *target,
                                const char *choice, const kw_cpu_family *family) {
    KW_TRY(create_model(target, &predictor->model));
    const kw_cpu *cpu = kw_model_cpu(predictor->model);
    bool is_x86 = strcmp(cpu->architecture, "x86_64") == 0;
    const kw_cpu_family *own = is_x86 ? kw_family_of(cpu->name) : NULL;
    KW_TRY(kw_choose_table(target, is_x86 || choice ? choice : KW_NO_CALIBRATION,
                           &predictor->measured));
    const kw_calibration *table = &predictor->measured.table;
    family = own ? own : table->family && is_x86 ? table->family : family;
    if (!family) {
        predictor->info = (kw_predictor_info){
            cpu->name, .evidence = "LLVM's tables, not checked against measurements"};
        predictor->fusions = kw_fusions_of(target);
        return NULL;
    }
    predictor->info = (kw_predictor_info){
        cpu->name, family->name, own && family->checked,
        own ? family->evidence : "hardware model of another CPU, not checked against measurements"};
    if (table->cpu)
        name_table(predictor);
    predictor->lacks_evex = !kw_target_enables(target, "avx512f");
    kw_variant variant = kw_variant_usual(family, cpu->name);
    if (family->varies && kw_is_host_cpu(target))
        kw_host_probe(predictor->model, &variant);
    return kw_error_locate(kw_hardware_init(family, variant, cpu, table, &predictor->hardware),
                           (kw_location){predictor->measured.path});
}

static kw_error *create(const kw_target *target, const char *choice, const kw_cpu_family *family,
                        kw_predictor **created) {
    kw_predictor *predictor = kw_alloc(1, sizeof *predictor);
    kw_error *error = fill_predictor(predictor, target, choice, family);
    if (error)
        kw_predictor_destroy(predictor);
    *created = error ? NULL : predictor;
    return error;
}

kw_error *kw_predictor_create(const kw_target *target, kw_predictor **predictor) {
    return create(target, NULL, NULL, predictor);
}

kw_error *kw_predictor_create_calibrated(const kw_target *target, const char *choice,
                                         kw_predictor **predictor) {
    return create(target, choice, NULL, predictor);
}

/* A CPU that has no family is most like its vendor's latest. Only AMD has SSE4a. */
kw_error *kw_predictor_for_calibration(kw_predictor **predictor) {
    kw_target *host;
    KW_TRY(kw_target_create(NULL, &host));
    const char *kin = kw_target_enables(host, "sse4a") ? "znver5" : "graniterapids";
    kw_error *error = create(host, KW_BUILT_IN_CALIBRATION, kw_family_of(kin), predictor);
    kw_target_destroy(host);
    return error;
}

void kw_predictor_destroy(kw_predictor *predictor) {
    if (!predictor)
        return;
    kw_hardware_destroy(&predictor->hardware);
    kw_chosen_table_destroy(&predictor->measured);
    kw_model_destroy(predictor->model);
    free(predictor);
}

const kw_model *kw_predictor_model(const kw_predictor *predictor) {
    return predictor->model;
}

const kw_predictor_info *kw_predictor_describe(const kw_predictor *predictor) {
    return &predictor->info;
}
