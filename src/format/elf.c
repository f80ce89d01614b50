#include "format/elf.h"

#include "base/memory.h"

static bool slice(kw_span image, uint64_t offset, uint64_t size, kw_span *part) {
    if (offset > image.size || size > image.size - offset)
        return false;
    *part = (kw_span){image.data + offset, size};
    return true;
}

bool kw_elf_header(kw_span image, Elf64_Ehdr *header) {
    if (image.size < sizeof *header || !kw_span_starts_with(image, ELFMAG))
        return false;
    memcpy(header, image.data, sizeof *header);
    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB;
}

static bool section_table(kw_span image, Elf64_Ehdr *file, kw_span *table) {
    return kw_elf_header(image, file) && file->e_shentsize == sizeof(Elf64_Shdr) &&
           slice(image, file->e_shoff, file->e_shnum * sizeof(Elf64_Shdr), table);
}

bool kw_elf_section_at(kw_span image, size_t index, Elf64_Shdr *header, kw_span *content) {
    Elf64_Ehdr file;
    kw_span table;
    if (!section_table(image, &file, &table) || index >= file.e_shnum)
        return false;
    memcpy(header, table.data + index * sizeof *header, sizeof *header);
    if (header->sh_type == SHT_NOBITS)
        return slice(image, 0, 0, content);
    return slice(image, header->sh_offset, header->sh_size, content);
}

/* Gives 0, the number of the null section, if there is none of that name. */
static size_t find_section(kw_span image, const char *name, Elf64_Shdr *section, kw_span *content) {
    Elf64_Ehdr file;
    kw_span names, candidate;
    if (!kw_elf_header(image, &file) || !kw_elf_section_at(image, file.e_shstrndx, section, &names))
        return 0;
    for (size_t i = 1; kw_elf_section_at(image, i, section, content); i++)
        if (slice(names, section->sh_name, strlen(name) + 1, &candidate) &&
            memcmp(candidate.data, name, candidate.size) == 0)
            return i;
    return 0;
}

bool kw_elf_section(kw_span image, const char *name, kw_span *content) {
    return find_section(image, name, &(Elf64_Shdr){0}, content) != 0;
}

kw_elf_symbols kw_elf_symbols_at(kw_span image, size_t section) {
    Elf64_Shdr header;
    kw_elf_symbols table = {.section = section};
    if (!kw_elf_section_at(image, section, &header, &table.entries) ||
        !kw_elf_section_at(image, header.sh_link, &header, &table.names) || !table.names.size ||
        table.names.data[table.names.size - 1])
        return (kw_elf_symbols){0};
    table.count = table.entries.size / sizeof(Elf64_Sym);
    return table;
}

kw_elf_symbols kw_elf_symbols_of_type(kw_span image, uint32_t type) {
    Elf64_Shdr header;
    for (size_t i = 0; kw_elf_section_at(image, i, &header, &(kw_span){0}); i++)
        if (header.sh_type == type)
            return kw_elf_symbols_at(image, i);
    return (kw_elf_symbols){0};
}

bool kw_elf_symbol_at(const kw_elf_symbols *table, size_t index, kw_elf_symbol *symbol) {
    if (index >= table->count)
        return false;
    memcpy(&symbol->entry, table->entries.data + index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
    size_t name = symbol->entry.st_name;
    symbol->name = name < table->names.size ? table->names.data + name : "";
    return true;
}

/* Returns the offset at which the bytes landed. */
static size_t append_aligned(kw_text *image, kw_span bytes) {
    size_t offset = kw_round_up(image->size, 8);
    kw_text_repeat(image, 0, offset - image->size);
    kw_text_append(image, bytes.data, bytes.size);
    return offset;
}

/* The names and the table of sections both grow, so both are written anew at the end. */
bool kw_elf_add_section(kw_text *image, const char *name, kw_span content) {
    Elf64_Ehdr file;
    Elf64_Shdr names_header;
    kw_span old_table, old_names;
    if (!section_table(kw_text_span(image), &file, &old_table) ||
        !kw_elf_section_at(kw_text_span(image), file.e_shstrndx, &names_header, &old_names))
        return false;

    kw_text names = {0}, table = {0};
    kw_text_append(&names, old_names.data, old_names.size);
    kw_text_append(&names, name, strlen(name) + 1);
    kw_text_append(&table, old_table.data, old_table.size);
    if (file.e_shoff + table.size == image->size)
        image->size = file.e_shoff;

    Elf64_Shdr added = {.sh_name = old_names.size,
                        .sh_type = SHT_PROGBITS,
                        .sh_offset = append_aligned(image, content),
                        .sh_size = content.size,
                        .sh_addralign = 8};
    names_header.sh_offset = append_aligned(image, kw_text_span(&names));
    names_header.sh_size = names.size;
    memcpy(table.data + file.e_shstrndx * sizeof names_header, &names_header, sizeof names_header);
    kw_text_append(&table, &added, sizeof added);

    file.e_shoff = append_aligned(image, kw_text_span(&table));
    file.e_shnum++;
    memcpy(image->data, &file, sizeof file);
    kw_text_destroy(&names);
    kw_text_destroy(&table);
    return true;
}

bool kw_elf_fill_section(kw_text *image, const char *name, kw_span content) {
    Elf64_Ehdr file;
    Elf64_Shdr section;
    size_t index = find_section(kw_text_span(image), name, &section, &(kw_span){0});
    if (!index || !kw_elf_header(kw_text_span(image), &file))
        return false;
    kw_text_repeat(image, 0, -image->size % KW_MAX(section.sh_addralign, 1));
    section.sh_offset = append_aligned(image, content);
    section.sh_size = content.size;
    memcpy(image->data + file.e_shoff + index * sizeof section, &section, sizeof section);
    return true;
}
