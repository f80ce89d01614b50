/* The sections and symbols of a 64-bit little-endian ELF file in memory. Any bytes at all are safe
 * to pass. */
#ifndef KW_FORMAT_ELF_H
#define KW_FORMAT_ELF_H

#include "base/text.h"

#include <elf.h>

/* Each returns false when the image is not such a file, or lacks what was asked for. */
bool kw_elf_header(kw_span image, Elf64_Ehdr *header);
bool kw_elf_section_at(kw_span image, size_t index, Elf64_Shdr *header, kw_span *content);
bool kw_elf_section(kw_span image, const char *name, kw_span *content);

typedef struct kw_elf_symbols {
    kw_span entries, names;
    size_t count;
    size_t section; /* the table's own index */
} kw_elf_symbols;

/* The symbol table that a section holds, or the first of a type such as SHT_SYMTAB. One that is
 * missing or damaged is empty. */
kw_elf_symbols kw_elf_symbols_at(kw_span image, size_t section);
kw_elf_symbols kw_elf_symbols_of_type(kw_span image, uint32_t type);

typedef struct kw_elf_symbol {
    Elf64_Sym entry;
    const char *name; /* never NULL */
} kw_elf_symbol;

/* False past the table's end. */
bool kw_elf_symbol_at(const kw_elf_symbols *table, size_t index, kw_elf_symbol *symbol);

/* Appends a section that is not loaded into memory, aligned to 8 bytes. */
bool kw_elf_add_section(kw_text *image, const char *name, kw_span content);

/* Gives a section of a relocatable object new content, aligned as before. */
bool kw_elf_fill_section(kw_text *image, const char *name, kw_span content);

#endif
