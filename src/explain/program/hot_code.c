#include "explain/program/hot_code.h"

#include "base/error.h"
#include "format/elf.h"

const char *kw_unreadable_because(const kw_sampled_file *file, const kw_mc_objects *llvm,
                                  uint16_t elf_machine) {
    Elf64_Ehdr header;
    if (*file->path != '/')
        return "";
    if (!file->image.size)
        return ", which cannot be read";
    if (!kw_elf_header(file->image, &header) || header.e_machine != elf_machine || !header.e_shnum)
        return ", which is no ELF file with sections for this CPU";
    kw_span id = llvm->build_id(file->image);
    size_t size = KW_MIN(id.size, file->build_id.size);
    if (file->build_id.size && (!size || memcmp(id.data, file->build_id.data, size) != 0))
        return ", which has changed since it was recorded";
    return NULL;
}

kw_error *kw_read_hot_code(const kw_recording *recording, uint32_t file, double least_share,
                           kw_disassembly *code) {
    KW_EACH (sample, &recording->samples) {
        if (sample->place.file != file)
            continue;
        uint64_t address = kw_binary_address_of(&code->binary, sample->place.offset);
        kw_function_body *body = kw_disassembly_body_at(code, address);
        if (body)
            body->share += sample->share;
    }
    KW_EACH (body, &code->bodies)
        if (body->share > 0 && body->share >= least_share && !body->routine)
            KW_TRY(kw_disassembly_read_body(code, body));
    KW_EACH (sample, &recording->samples) {
        if (sample->place.file != file)
            continue;
        uint64_t address = kw_binary_address_of(&code->binary, sample->place.offset);
        kw_code_step *step = kw_disassembly_step_at(code, address);
        if (step)
            step->share += sample->share;
    }
    return NULL;
}
