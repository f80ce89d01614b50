/* An ELF file of anyone's making, as `explain` reads it: symbols, code and loops. */
#include "fuzz.h"

#include "explain/code/disassembly.h"
#include "explain/code/isa.h"
#include "format/elf.h"

#include <kernwright/block.h>

static kw_tools tools_for(size_t isa) {
    static kw_model *models[KW_ISA_COUNT];
    static kw_tools tools[KW_ISA_COUNT];
    if (models[isa])
        return tools[isa];
    char *spec = kw_format("-mtriple=%s -mcpu=%s", kw_isas[isa]->triple, kw_isas[isa]->usual_cpu);
    kw_target *target;
    if (kw_target_create(spec, &target) || kw_model_create(target, &models[isa]) ||
        kw_tools_open(models[isa], &tools[isa]))
        abort();
    kw_target_destroy(target);
    free(spec);
    return tools[isa];
}

static void read_file(kw_span image, kw_tools tools, kw_names wanted) {
    kw_disassembly code;
    kw_disassembly_open(image, (kw_span){0}, tools, wanted, &code);
    kw_error_destroy(kw_disassembly_read(&code, wanted, NULL));
    kw_disassembly_destroy(&code);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    kw_span image = {data, size};
    Elf64_Ehdr header;
    for (size_t isa = 0; isa < KW_ISA_COUNT && kw_elf_header(image, &header); isa++)
        if (kw_isas[isa]->elf_machine == header.e_machine)
            read_file(image, tools_for(isa), (kw_names){(const char *[]){"scale"}, size % 2});
    return 0;
}
