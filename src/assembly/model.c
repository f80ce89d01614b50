#include "assembly/model.h"

#include "base/bits.h"
#include "base/error.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/text.h"

/* Null unless the program links the bridge itself. */
extern const kw_assembler kw_llvm_assembler __attribute__((weak, visibility("hidden")));

kw_error *kw_assembler_open(const kw_assembler **llvm) {
    void *address = (void *)&kw_llvm_assembler;
    if (!address)
        KW_TRY(kw_home_load("lib/libkernwright-mc.so", KW_ASSEMBLER_SYMBOL, &address));
    *llvm = address;
    return NULL;
}

kw_error *kw_cpu_number_ports(kw_cpu *cpu) {
    cpu->port_count = 0;
    for (uint32_t i = 0; i < cpu->resource_count; i++) {
        kw_resource *resource = &cpu->resources[i];
        resource->ports = 0;
        KW_EACH_BIT (unit, resource->members)
            resource->ports |= cpu->resources[unit].ports;
        if (resource->members)
            continue;
        if (cpu->port_count + resource->port_count > KW_MAX_PORTS)
            return kw_error_create(KW_ERROR_LIMIT, "%s has more than %d ports", cpu->name,
                                   KW_MAX_PORTS);
        for (uint32_t port = 0; port < resource->port_count; port++)
            resource->ports |= kw_bit(cpu->port_count++);
    }
    return NULL;
}

/* A register that no class names is renamed with the first named one that holds it. */
static const kw_renaming *derive_renamings(kw_model *model) {
    const kw_cpu *cpu = &model->cpu;
    kw_renaming *renamings = kw_arena_alloc(&model->arena, cpu->register_count, sizeof *renamings);
    uint16_t *parts = kw_arena_alloc(&model->arena, cpu->register_count, sizeof *parts);
    for (uint32_t number = 0; number < cpu->register_count; number++)
        renamings[number].cost = 1;

    for (size_t i = 0; i < model->details.class_count; i++) {
        const kw_mc_register_class *class = &model->details.classes[i];
        for (uint32_t j = 0; j < class->count; j++) {
            uint16_t whole = class->registers[j];
            renamings[whole] =
                (kw_renaming){whole, class->file, class->cost, class->eliminates_moves};
            for (size_t k = kw_cpu_related(cpu, whole, KW_MC_PARTS, parts); k-- > 0;)
                if (!renamings[parts[k]].file)
                    renamings[parts[k]] = (kw_renaming){whole, class->file, class->cost};
        }
    }
    return renamings;
}

static const char *keep(kw_model *model, const char *name) {
    return name ? kw_arena_string(&model->arena, kw_span_of(name)) : NULL;
}

static kw_error *fill_model(kw_model *model, const kw_mc_spec *spec) {
    kw_cpu *cpu = &model->cpu;
    model->spec =
        (kw_mc_spec){keep(model, spec->triple), keep(model, spec->architecture),
                     keep(model, spec->cpu), keep(model, spec->features), spec->llvm_options};
    KW_TRY(kw_assembler_open(&model->llvm));
    KW_TRY(model->llvm->cpu_create(spec, &model->arena, cpu, &model->details, &model->tables));
    cpu->model = model;
    if (cpu->file_count > 1)
        cpu->renamings = derive_renamings(model);
    return kw_cpu_number_ports(cpu);
}

kw_error *kw_model_open(const kw_mc_spec *spec, kw_model **model) {
    *model = kw_alloc(1, sizeof **model);
    kw_error *error = fill_model(*model, spec);
    if (error) {
        kw_model_destroy(*model);
        *model = NULL;
    }
    return error;
}

kw_error *kw_model_create(const kw_target *target, kw_model **model) {
    const kw_target_info *info = kw_target_describe(target);
    kw_mc_spec spec = {.triple = info->triple, .cpu = info->cpu, .features = info->feature_string};
    return kw_model_open(&spec, model);
}

void kw_model_destroy(kw_model *model) {
    if (!model)
        return;
    if (model->tables)
        model->llvm->cpu_destroy(model->tables);
    kw_arena_destroy(&model->arena);
    free(model);
}

const kw_cpu *kw_model_cpu(const kw_model *model) {
    return &model->cpu;
}
