#include "explain/code/binary.h"

#include "assembly/model.h"
#include "base/error.h"
#include "base/home.h"
#include "explain/code/isa.h"
#include "format/elf.h"

kw_error *kw_objects_open(const kw_mc_objects **llvm) {
    void *address;
    KW_TRY(kw_home_load("lib/libkernwright-mc.so", KW_OBJECTS_SYMBOL, &address));
    *llvm = address;
    return NULL;
}

kw_error *kw_tools_open(const kw_model *model, kw_tools *tools) {
    *tools = (kw_tools){NULL, model->tables, &model->spec};
    return kw_objects_open(&tools->llvm);
}

static int by_address(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Of several labels at one address, a function's comes first, and then the plainest name. */
static int by_address_and_merit(const void *left, const void *right) {
    const kw_label *a = left, *b = right;
    if (a->address != b->address)
        return by_address(a, b);
    if (a->starts_function != b->starts_function)
        return b->starts_function - a->starts_function;
    if (!*a->name != !*b->name)
        return !*a->name - !*b->name;
    int plainer = (int)strspn(a->name, "_.") - (int)strspn(b->name, "_.");
    return plainer ? plainer : strcmp(a->name, b->name);
}

#define SORT(vec, compare)                                                                         \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

static size_t count_before(const void *items, size_t count, size_t size, uint64_t address) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (by_address((const char *)items + middle * size, &address) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define COUNT_BEFORE(vec, address)                                                                 \
    count_before((vec)->items, (vec)->count, sizeof *(vec)->items, address)

typedef struct code_section {
    uint64_t address;
    kw_span bytes;
} code_section;

static bool find_code(const kw_binary *binary, size_t index, code_section *code) {
    Elf64_Shdr header;
    if (!kw_elf_section_at(binary->image, index, &header, &code->bytes))
        return false;
    code->address = binary->linked ? header.sh_addr : (uint64_t)index << KW_SECTION_SHIFT;
    return header.sh_flags & SHF_EXECINSTR;
}

/* Gives a symbol in code its address here, and any other the address 0. The table is the image's.
 */
static bool read_symbol(const kw_binary *binary, kw_span image, kw_elf_symbols table, size_t index,
                        Elf64_Sym *symbol, const char **name) {
    kw_elf_symbol stored;
    if (!kw_elf_symbol_at(&table, index, &stored))
        return false;
    *symbol = stored.entry;
    *name = stored.name;
    Elf64_Shdr header;
    if (!kw_elf_section_at(image, symbol->st_shndx, &header, &(kw_span){0}) ||
        !(header.sh_flags & SHF_EXECINSTR))
        symbol->st_value = 0;
    else if (!binary->linked)
        symbol->st_value += (uint64_t)symbol->st_shndx << KW_SECTION_SHIFT;
    return true;
}

static void read_labels(kw_binary *binary, kw_span image, kw_elf_symbols table, kw_names wanted) {
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 1; read_symbol(binary, image, table, i, &symbol, &name); i++) {
        /* Names in `$` only mark where code and data begin, and the others are the assembler's. */
        if (!symbol.st_value || !*name || kw_is_among(name, "$* .Ltmp* .Lcfi*") ||
            strcmp(name, ".L0 ") == 0)
            continue;
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        bool starts = type == STT_FUNC || type == STT_GNU_IFUNC ||
                      (type == STT_NOTYPE && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL);
        KW_EACH (other, &wanted)
            starts |= strcmp(*other, name) == 0;
        kw_vec_push(&binary->labels, (kw_label){symbol.st_value, name, symbol.st_size, starts,
                                                .is_ifunc = type == STT_GNU_IFUNC});
    }
}

static void read_references(kw_binary *binary, const Elf64_Shdr *header, kw_span rows) {
    code_section code = {0};
    if (!binary->linked && !find_code(binary, header->sh_info, &code))
        return;
    /* A linked file may keep the relocations of its DWARF, whose offsets are no addresses. */
    if (binary->linked && !(header->sh_flags & SHF_ALLOC) &&
        !find_code(binary, header->sh_info, &(code_section){0}))
        return;
    kw_elf_symbols table = kw_elf_symbols_at(binary->image, header->sh_link);
    for (Elf64_Rela row; rows.size >= sizeof row; rows.size -= sizeof row) {
        memcpy(&row, rows.data + rows.size - sizeof row, sizeof row);
        Elf64_Sym symbol;
        const char *name;
        if (!read_symbol(binary, binary->image, table, ELF64_R_SYM(row.r_info), &symbol, &name))
            continue;
        if (symbol.st_value || (symbol.st_shndx == SHN_UNDEF && *name))
            kw_vec_push(&binary->references,
                        (kw_reference){code.address + row.r_offset, name,
                                       symbol.st_value ? symbol.st_value + row.r_addend : 0,
                                       ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC});
    }
}

/* Only x86-64's jump tables and IFUNCs are followed. */
static void read_pointers(kw_binary *binary, const Elf64_Shdr *header, kw_span rows) {
    Elf64_Shdr owner = *header;
    if (!binary->linked &&
        !kw_elf_section_at(binary->image, header->sh_info, &owner, &(kw_span){0}))
        return;
    kw_elf_symbols table = kw_elf_symbols_at(binary->image, header->sh_link);
    for (Elf64_Rela row; owner.sh_flags & SHF_ALLOC && rows.size >= sizeof row;
         rows.size -= sizeof row) {
        memcpy(&row, rows.data + rows.size - sizeof row, sizeof row);
        uint32_t type = ELF64_R_TYPE(row.r_info);
        kw_elf_symbol symbol;
        if (binary->linked && type == R_X86_64_RELATIVE)
            kw_vec_push(&binary->pointers, (kw_reference){row.r_offset, "", row.r_addend});
        else if (binary->linked && type == R_X86_64_IRELATIVE)
            kw_vec_push(&binary->references, (kw_reference){row.r_offset, "", row.r_addend, true});
        else if (!binary->linked && kw_elf_symbol_at(&table, ELF64_R_SYM(row.r_info), &symbol))
            kw_vec_push(
                &binary->pointers,
                (kw_reference){((uint64_t)header->sh_info << KW_SECTION_SHIFT) + row.r_offset, "",
                               ((uint64_t)symbol.entry.st_shndx << KW_SECTION_SHIFT) +
                                   symbol.entry.st_value + row.r_addend});
    }
}

/* A stub takes the name of the function behind it. */
static void add_stub(void *context, uint64_t stub, uint64_t slot) {
    kw_binary *binary = context;
    const kw_reference *reference = kw_binary_reference_in(binary, slot, slot + 1);
    if (reference)
        kw_vec_push(&binary->labels,
                    (kw_label){stub, reference->name, .leads_to = reference->target,
                               .is_ifunc = reference->is_ifunc});
}

static bool is_of_stubs(const kw_binary *binary, kw_span code) {
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
    kw_span content;
    for (size_t i = 0; i < KW_COUNT(names); i++)
        if (kw_elf_section(binary->image, names[i], &content) && content.data == code.data)
            return true;
    return false;
}

/* A stripped file still lists its functions for the unwinder, in a table of which linkers write one
 * form: a header of 12 bytes, and then pairs of 32-bit distances from that header. */
static void read_unwinding_table(kw_binary *binary, const Elf64_Shdr *header, kw_span table) {
    if (!kw_span_starts_with(table, "\x01\x1b\x03\x3b"))
        return;
    int32_t pair[2];
    for (size_t offset = 12; offset + sizeof pair <= table.size; offset += sizeof pair) {
        memcpy(pair, table.data + offset, sizeof pair);
        kw_vec_push(&binary->labels,
                    (kw_label){header->sh_addr + pair[0], "", .starts_function = true});
    }
}

/* A function with no size lasts until the next. Assembly may begin with no label at all. */
static void cut_routines(kw_binary *binary, code_section code) {
    size_t first = binary->routines.count;
    uint64_t end = code.address + code.bytes.size;
    const kw_label *opening = kw_binary_label_at(binary, code.address);
    if (!binary->linked && code.bytes.size && !(opening && opening->starts_function))
        kw_vec_push(&binary->routines,
                    (kw_routine){code.address, opening ? opening->name : "", code.bytes});
    size_t past_last = COUNT_BEFORE(&binary->labels, end);
    for (size_t i = COUNT_BEFORE(&binary->labels, code.address);
         binary->labels.items && i < past_last; i++) {
        const kw_label *label = &binary->labels.items[i];
        if (!label->starts_function || (i && label[-1].address == label->address))
            continue;
        if (binary->routines.count > first) {
            kw_routine *last = &binary->routines.items[binary->routines.count - 1];
            last->code.size = KW_MIN(last->code.size, label->address - last->address);
        }
        uint64_t room = end - label->address;
        kw_span bytes = {code.bytes.data + (label->address - code.address),
                         label->size ? KW_MIN(label->size, room) : room};
        kw_vec_push(&binary->routines, (kw_routine){label->address, label->name, bytes});
    }
}

void kw_binary_open(kw_span image, kw_span debug, kw_tools tools, kw_names wanted,
                    kw_binary *binary) {
    Elf64_Ehdr file = {0};
    kw_elf_header(image, &file);
    *binary = (kw_binary){image, debug.size ? debug : image, tools, file.e_type != ET_REL};

    Elf64_Shdr header;
    kw_span content, unwinding;
    read_labels(binary, debug, kw_elf_symbols_of_type(debug, SHT_SYMTAB), wanted);
    if (binary->labels.count || kw_elf_section(image, ".symtab", &content) ||
        !kw_elf_section(image, ".eh_frame_hdr", &unwinding))
        unwinding.data = NULL;
    for (size_t i = 0; i < file.e_shnum; i++) {
        if (!kw_elf_section_at(image, i, &header, &content))
            continue;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            read_labels(binary, image, kw_elf_symbols_at(binary->image, i), wanted);
        else if (header.sh_type == SHT_RELA)
            read_references(binary, &header, content);
        else if (unwinding.data && content.data == unwinding.data)
            read_unwinding_table(binary, &header, content);
        if (header.sh_type == SHT_RELA && file.e_machine == EM_X86_64)
            read_pointers(binary, &header, content);
    }
    SORT(&binary->pointers, by_address);
    SORT(&binary->references, by_address);

    code_section code;
    for (size_t i = 0; binary->linked && i < file.e_shnum; i++)
        if (find_code(binary, i, &code) && is_of_stubs(binary, code.bytes))
            tools.llvm->find_stubs(tools.cpu, code.bytes, code.address, add_stub, binary);
    SORT(&binary->labels, by_address_and_merit);

    for (size_t i = 0; i < file.e_shnum; i++)
        if (find_code(binary, i, &code) && !(binary->linked && is_of_stubs(binary, code.bytes)))
            cut_routines(binary, code);
    SORT(&binary->routines, by_address);
}

void kw_binary_close(kw_binary *binary) {
    if (binary->dwarf)
        binary->tools.llvm->dwarf_close(binary->dwarf);
    kw_vec_destroy(&binary->labels);
    kw_vec_destroy(&binary->routines);
    kw_vec_destroy(&binary->references);
    kw_vec_destroy(&binary->pointers);
    binary->dwarf = NULL;
}

uint64_t kw_binary_shown_address(const kw_binary *binary, uint64_t address) {
    return binary->linked ? address : address & (((uint64_t)1 << KW_SECTION_SHIFT) - 1);
}

const kw_routine *kw_binary_routine_at(const kw_binary *binary, uint64_t address) {
    size_t count = COUNT_BEFORE(&binary->routines, address + 1);
    const kw_routine *routine = count ? &binary->routines.items[count - 1] : NULL;
    return routine && address - routine->address < routine->code.size ? routine : NULL;
}

const kw_label *kw_binary_label_at(const kw_binary *binary, uint64_t address) {
    size_t index = COUNT_BEFORE(&binary->labels, address);
    bool found = index < binary->labels.count && binary->labels.items[index].address == address;
    return found ? &binary->labels.items[index] : NULL;
}

const kw_reference *kw_binary_reference_in(const kw_binary *binary, uint64_t start, uint64_t end) {
    size_t index = COUNT_BEFORE(&binary->references, start);
    bool found = index < binary->references.count && binary->references.items[index].address < end;
    return found ? &binary->references.items[index] : NULL;
}

const kw_reference *kw_binary_pointer_at(const kw_binary *binary, uint64_t address) {
    size_t index = COUNT_BEFORE(&binary->pointers, address);
    bool found = index < binary->pointers.count && binary->pointers.items[index].address == address;
    return found ? &binary->pointers.items[index] : NULL;
}

bool kw_segment_at(kw_span image, size_t index, Elf64_Phdr *segment) {
    Elf64_Ehdr file;
    if (!kw_elf_header(image, &file) || index >= file.e_phnum || file.e_phoff > image.size ||
        (index + 1) * sizeof *segment > image.size - file.e_phoff)
        return false;
    memcpy(segment, image.data + file.e_phoff + index * sizeof *segment, sizeof *segment);
    return true;
}

uint64_t kw_binary_address_of(const kw_binary *binary, uint64_t offset) {
    Elf64_Phdr segment;
    for (size_t i = 0; kw_segment_at(binary->image, i, &segment); i++)
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return segment.p_vaddr + (offset - segment.p_offset);
    return 0;
}

bool kw_binary_read(const kw_binary *binary, uint64_t address, void *bytes, size_t size) {
    Elf64_Phdr segment;
    for (size_t i = 0; kw_segment_at(binary->image, i, &segment); i++) {
        uint64_t inside = address - segment.p_vaddr, offset = segment.p_offset + inside;
        if (segment.p_type == PT_LOAD && inside < segment.p_filesz && offset < binary->image.size &&
            size <= binary->image.size - offset)
            return memcpy(bytes, binary->image.data + offset, size);
    }
    return false;
}

bool kw_names_fast_math(kw_span text) {
    static const char *const flags[] = {"-ffast-math", "-Ofast", "-fassociative-math",
                                        "-funsafe-math-optimizations"};
    bool found = false;
    for (size_t i = 0; i < KW_COUNT(flags); i++)
        found |= kw_span_find(text, flags[i]) != NULL;
    return found;
}

void kw_binary_open_lines(kw_binary *binary) {
    binary->dwarf = binary->tools.llvm->dwarf_open(binary->debug);
}

typedef struct frame_reader {
    kw_frames *frames;
    kw_arena *arena;
} frame_reader;

/* Past the limit, the outermost frames are the ones to keep. */
static void add_frame(void *context, const kw_mc_frame *frame) {
    const frame_reader *reader = context;
    kw_frames *frames = reader->frames;
    if (!frames->count)
        frames->reassociates = kw_names_fast_math(kw_span_of(frame->producer));
    frames->count += frames->count < KW_MOST_FRAMES;
    frames->items[frames->count - 1] = (kw_origin){
        kw_arena_string(reader->arena, kw_span_of(frame->function)),
        {kw_arena_string(reader->arena, kw_span_of(frame->file)), frame->line},
        kw_arena_string(reader->arena, kw_span_of(frame->path)),
    };
}

void kw_binary_locate(const kw_binary *binary, uint64_t address, kw_arena *arena,
                      kw_frames *frames) {
    frames->count = 0;
    frames->reassociates = false;
    binary->tools.llvm->locate(binary->dwarf, address, add_frame, &(frame_reader){frames, arena});
}
