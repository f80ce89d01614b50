/* Picks the model for a target: a family of hardware, or else LLVM's tables alone. */
#include "hardware/predictor.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "hardware/host.h"
#include "target/target.h"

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

static kw_error *fill_predictor(kw_predictor *predictor, const kw_target *target) {
    KW_TRY(create_model(target, &predictor->model));
    const kw_cpu *cpu = kw_model_cpu(predictor->model);
    const kw_cpu_family *family =
        strcmp(cpu->architecture, "x86_64") == 0 ? kw_family_of(cpu->name) : NULL;
    if (!family) {
        predictor->info = (kw_predictor_info){
            cpu->name, .evidence = "LLVM's tables, not checked against measurements"};
        return NULL;
    }
    predictor->info =
        (kw_predictor_info){cpu->name, family->name, family->checked, family->evidence};
    predictor->lacks_evex = !kw_target_enables(target, "avx512f");
    kw_variant variant = kw_variant_usual(family, cpu->name);
    if (family->varies && kw_is_host_cpu(target))
        kw_host_probe(predictor->model, &variant);
    return kw_hardware_init(family, variant, cpu, &predictor->hardware);
}

kw_error *kw_predictor_create(const kw_target *target, kw_predictor **created) {
    kw_predictor *predictor = kw_alloc(1, sizeof *predictor);
    kw_error *error = fill_predictor(predictor, target);
    if (error)
        kw_predictor_destroy(predictor);
    *created = error ? NULL : predictor;
    return error;
}

void kw_predictor_destroy(kw_predictor *predictor) {
    if (!predictor)
        return;
    kw_hardware_destroy(&predictor->hardware);
    kw_model_destroy(predictor->model);
    free(predictor);
}

const kw_model *kw_predictor_model(const kw_predictor *predictor) {
    return predictor->model;
}

const kw_predictor_info *kw_predictor_describe(const kw_predictor *predictor) {
    return &predictor->info;
}
