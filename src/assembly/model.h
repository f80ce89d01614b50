/* A CPU's scheduling model: its plain description, and the way back to LLVM's tables. */
#ifndef KW_ASSEMBLY_MODEL_H
#define KW_ASSEMBLY_MODEL_H

#include "bridge/assembler.h"

struct kw_model {
    kw_cpu cpu;
    kw_mc_spec spec; /* for a trial parse */
    const kw_assembler *llvm;
    kw_mc_cpu *tables;
    kw_mc_details details;
    kw_arena arena;
};

kw_error *kw_assembler_open(const kw_assembler **llvm);

/* Takes names as llvm-mca does, where kw_model_create takes a target that has been checked.
 * The spec's `llvm_options` must outlive the model. */
kw_error *kw_model_open(const kw_mc_spec *spec, kw_model **model);

/* Derives the `ports` of each resource from the units' `port_count` and the groups' `members`. */
kw_error *kw_cpu_number_ports(kw_cpu *cpu);

/* `registers` has room for the CPU's `register_count`. With no `model`, no registers overlap. */
static inline size_t kw_cpu_related(const kw_cpu *cpu, uint16_t number, kw_mc_relation relation,
                                    uint16_t *registers) {
    const kw_model *model = cpu->model;
    return model ? model->llvm->related(model->tables, number, relation, registers) : 0;
}

static inline kw_renaming kw_cpu_renaming(const kw_cpu *cpu, uint16_t number) {
    return cpu->renamings ? cpu->renamings[number] : (kw_renaming){.cost = 1};
}

#endif
