#include "explain/code/isa.h"

const kw_isa *const kw_isas[KW_ISA_COUNT] = {&kw_isa_x86, &kw_isa_aarch64, &kw_isa_riscv};

const kw_isa *kw_isa_of(uint16_t elf_machine) {
    for (size_t i = 0; i < KW_ISA_COUNT; i++)
        if (kw_isas[i]->elf_machine == elf_machine)
            return kw_isas[i];
    return NULL;
}
