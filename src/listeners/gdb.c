/* GDB's JIT interface, which LLDB reads too: a list of ELF files in memory, and a function that the
 * debugger has a breakpoint in.
 *
 * A debugger takes the addresses in such a file as final. So each gets a small copy of its object,
 * without the code and data, in which the sections, the symbols and the DWARF are moved to where
 * the code was loaded. The linker kept the relocations that say where DWARF holds an address. */
#include "listeners/listener.h"

#include "format/elf.h"

typedef struct entry {
    struct entry *next, *previous;
    const char *file;
    uint64_t file_size;
} entry;

typedef struct descriptor {
    uint32_t version;
    enum { NO_ACTION, REGISTER, UNREGISTER } action;
    entry *relevant, *first;
} descriptor;

/* NOLINTBEGIN(bugprone-reserved-identifier): debuggers look for these names.
 *
 * Another JIT has the same two. In the shared library ours carry a version of their own, so that
 * libLLVM and we each keep a list; linked statically, they yield, and one list is shared. */
KW_API __attribute__((weak)) descriptor __jit_debug_descriptor = {.version = 1};
KW_API void __jit_debug_register_code(void);
__attribute__((weak, noinline)) void __jit_debug_register_code(void) {
    __asm__ volatile("" ::: "memory");
}
/* NOLINTEND(bugprone-reserved-identifier) */

typedef struct copy {
    kw_span object;
    uintptr_t base;
    kw_span names;
    size_t count;
    Elf64_Shdr *sections; /* those of the copy */
    char *file;
} copy;

static bool is_wanted(const copy *of, const Elf64_Shdr *section) {
    if (section->sh_name >= of->names.size || section->sh_type == SHT_NOBITS)
        return false;
    kw_span name = {of->names.data + section->sh_name, of->names.size - section->sh_name};
    if (section->sh_flags & SHF_ALLOC)
        return kw_span_starts_with(name, ".eh_frame");
    return section->sh_type == SHT_SYMTAB || section->sh_type == SHT_STRTAB ||
           kw_span_starts_with(name, ".debug_");
}

static bool is_loaded(const copy *of, const Elf64_Sym *symbol) {
    return symbol->st_shndx < of->count && of->sections[symbol->st_shndx].sh_flags & SHF_ALLOC;
}

static void move_symbols(const copy *of, size_t section) {
    kw_elf_symbols table = kw_elf_symbols_at(of->object, section);
    Elf64_Sym *moved = (Elf64_Sym *)(of->file + of->sections[section].sh_offset);
    kw_elf_symbol symbol;
    for (size_t i = 0; kw_elf_symbol_at(&table, i, &symbol); i++)
        if (is_loaded(of, &symbol.entry))
            moved[i].st_value += of->base;
}

/* In DWARF, a relocation against a loaded section is always a whole address. */
static void move_dwarf(const copy *of, const Elf64_Shdr *header, kw_span relocations) {
    if (header->sh_info >= of->count)
        return;
    const Elf64_Shdr *target = &of->sections[header->sh_info];
    if (target->sh_type != SHT_PROGBITS || target->sh_flags & SHF_ALLOC ||
        target->sh_size < sizeof(uint64_t))
        return;
    kw_elf_symbols table = kw_elf_symbols_at(of->object, header->sh_link);
    for (size_t i = 0; i < relocations.size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela relocation;
        uint64_t address;
        memcpy(&relocation, relocations.data + i * sizeof relocation, sizeof relocation);
        kw_elf_symbol symbol;
        if (!kw_elf_symbol_at(&table, ELF64_R_SYM(relocation.r_info), &symbol) ||
            !is_loaded(of, &symbol.entry) || relocation.r_offset > target->sh_size - sizeof address)
            continue;
        char *field = of->file + target->sh_offset + relocation.r_offset;
        memcpy(&address, field, sizeof address);
        address += of->base;
        memcpy(field, &address, sizeof address);
    }
}

/* Places the sections after the header and their table, and copies them once there is a file.
 * Returns the file's size. */
static size_t lay_out(const copy *of) {
    size_t size = sizeof(Elf64_Ehdr) + of->count * sizeof(Elf64_Shdr);
    Elf64_Shdr section;
    kw_span content;
    for (size_t i = 1; i < of->count && kw_elf_section_at(of->object, i, &section, &content); i++) {
        bool wanted = is_wanted(of, &section);
        section.sh_offset = size;
        size += wanted ? kw_round_up(content.size, 8) : 0;
        if (!of->file)
            continue;
        if (wanted)
            memcpy(of->file + section.sh_offset, content.data, content.size);
        if (section.sh_flags & SHF_ALLOC)
            section.sh_addr += of->base;
        if (!wanted)
            section = (Elf64_Shdr){.sh_name = section.sh_name,
                                   .sh_type = SHT_NOBITS,
                                   .sh_flags = section.sh_flags & ~(uint64_t)SHF_INFO_LINK,
                                   .sh_addr = section.sh_addr,
                                   .sh_offset = section.sh_offset,
                                   .sh_size = section.sh_flags & SHF_ALLOC ? section.sh_size : 0};
        of->sections[i] = section;
    }
    return size;
}

/* One allocation holds the entry and its file. NULL if there is no memory for it. */
static entry *create_entry(const kw_code *code) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    copy of = {code->object, code->base};
    if (!kw_elf_header(code->object, &header) ||
        !kw_elf_section_at(code->object, header.e_shstrndx, &section, &of.names))
        return NULL;
    of.count = header.e_shnum;
    size_t size = lay_out(&of);
    entry *created = calloc(1, sizeof *created + size);
    if (!created)
        return NULL;
    of.file = (char *)(created + 1);
    of.sections = (Elf64_Shdr *)(of.file + sizeof header);
    *created = (entry){.file = of.file, .file_size = lay_out(&of)};
    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = sizeof header;
    memcpy(of.file, &header, sizeof header);

    kw_span content;
    for (size_t i = 1; kw_elf_section_at(code->object, i, &section, &content); i++) {
        if (of.sections[i].sh_type == SHT_SYMTAB)
            move_symbols(&of, i);
        else if (section.sh_type == SHT_RELA)
            move_dwarf(&of, &section, content);
    }
    return created;
}

static void notify(unsigned action, entry *relevant) {
    __jit_debug_descriptor.action = action;
    __jit_debug_descriptor.relevant = relevant;
    __jit_debug_register_code();
}

static void loaded(void *context, const kw_code *code) {
    (void)context;
    entry *added = ((kw_loaded_code *)code)->debugger_entry = create_entry(code);
    if (!added)
        return;
    added->next = __jit_debug_descriptor.first;
    if (added->next)
        added->next->previous = added;
    __jit_debug_descriptor.first = added;
    notify(REGISTER, added);
}

static void unloading(void *context, const kw_code *code) {
    (void)context;
    entry *removed = ((const kw_loaded_code *)code)->debugger_entry;
    if (!removed)
        return;
    *(removed->previous ? &removed->previous->next : &__jit_debug_descriptor.first) = removed->next;
    if (removed->next)
        removed->next->previous = removed->previous;
    notify(UNREGISTER, removed);
    free(removed);
}

const kw_builtin_listener kw_gdb_listener = {NULL, {loaded, unloading}};
