/* Makes an object's symbols local, which lld does only when it links a whole program or library.
 *
 * ELF wants local symbols before all others, so the table is sorted again, and each relocation is
 * pointed at its symbol's new place. */
#include "compiler/llvm/export/export.h"

#include "format/elf.h"

static bool stays_global(const kw_elf_symbol *symbol, kw_names kept) {
    bool stays = symbol->entry.st_shndx == SHN_UNDEF;
    KW_EACH (wanted, &kept)
        stays |= strcmp(symbol->name, *wanted) == 0;
    return stays && ELF64_ST_BIND(symbol->entry.st_info) != STB_LOCAL;
}

/* Gives the number of local symbols, and in `places` the new index of each old one. */
static size_t sort_symbols(const kw_elf_symbols *table, Elf64_Sym *symbols, kw_names kept,
                           uint32_t *places) {
    KW_VEC(Elf64_Sym) globals = {0};
    KW_VEC(size_t) origins = {0};
    size_t locals = 0;
    kw_elf_symbol symbol;
    for (size_t i = 0; kw_elf_symbol_at(table, i, &symbol); i++) {
        if (stays_global(&symbol, kept)) {
            kw_vec_push(&globals, symbol.entry);
            kw_vec_push(&origins, i);
        } else {
            symbol.entry.st_info = ELF64_ST_INFO(STB_LOCAL, ELF64_ST_TYPE(symbol.entry.st_info));
            symbols[places[i] = locals++] = symbol.entry;
        }
    }
    for (size_t i = 0; i < globals.count; i++)
        symbols[places[origins.items[i]] = locals + i] = globals.items[i];
    kw_vec_destroy(&globals);
    kw_vec_destroy(&origins);
    return locals;
}

void kw_localize_symbols(kw_text *object, kw_names kept) {
    char *bytes = object->data;
    const Elf64_Ehdr *file = (Elf64_Ehdr *)bytes;
    kw_elf_symbols table = kw_elf_symbols_of_type(kw_text_span(object), SHT_SYMTAB);
    Elf64_Shdr *sections = (Elf64_Shdr *)(bytes + file->e_shoff), *own = &sections[table.section];
    uint32_t *places = kw_alloc(table.count, sizeof *places);
    own->sh_info = sort_symbols(&table, (Elf64_Sym *)(bytes + own->sh_offset), kept, places);

    for (const Elf64_Shdr *section = sections; section < sections + file->e_shnum; section++) {
        if (section->sh_type != SHT_RELA)
            continue;
        Elf64_Rela *first = (Elf64_Rela *)(bytes + section->sh_offset);
        for (Elf64_Rela *r = first; r < first + section->sh_size / sizeof *r; r++)
            r->r_info = ELF64_R_INFO(places[ELF64_R_SYM(r->r_info)], ELF64_R_TYPE(r->r_info));
    }
    free(places);
}
