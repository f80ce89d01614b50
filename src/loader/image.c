/* lld has already done the hard part of linking, so what is left is small: map a few segments, and
 * store an address in each place that the dynamic relocations name. Every address that the object
 * gives goes through kw_image_at. */
#include "loader/image.h"

#include "base/error.h"
#include "base/memory.h"
#include "format/elf.h"

#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum {
    MACHINE = EM_X86_64,
    ABSOLUTE = R_X86_64_64,
    GOT_ENTRY = R_X86_64_GLOB_DAT,
    PLT_ENTRY = R_X86_64_JUMP_SLOT,
    RELATIVE = R_X86_64_RELATIVE,
    INDIRECT = R_X86_64_IRELATIVE,
};
#elif defined(__aarch64__)
#include <sys/auxv.h>
#include <sys/ifunc.h>

enum {
    MACHINE = EM_AARCH64,
    ABSOLUTE = R_AARCH64_ABS64,
    GOT_ENTRY = R_AARCH64_GLOB_DAT,
    PLT_ENTRY = R_AARCH64_JUMP_SLOT,
    RELATIVE = R_AARCH64_RELATIVE,
    INDIRECT = R_AARCH64_IRELATIVE,
};
#else
#error "The loader knows x86-64 and AArch64"
#endif

#define ADDRESS_LIMIT ((uint64_t)1 << 40)

static kw_error *damaged(const char *part) {
    return kw_error_create(KW_ERROR_INPUT, "the object is damaged: bad %s", part);
}

static uint64_t page_start(uint64_t address) {
    return address & -(uint64_t)getpagesize();
}

static uint64_t page_end(uint64_t address) {
    return page_start(address + getpagesize() - 1);
}

static const Elf64_Phdr *segment_of(const kw_image *image, uint64_t address, uint64_t size) {
    for (const Elf64_Phdr *in = image->segments; in < image->segments + image->segment_count; in++)
        if (size <= in->p_memsz && address - in->p_vaddr <= in->p_memsz - size)
            return in;
    return NULL;
}

void *kw_image_at(const kw_image *image, uint64_t address, uint64_t size, size_t alignment) {
    return address % alignment == 0 && segment_of(image, address, size) ? image->base + address
                                                                        : NULL;
}

static kw_error *add_segment(kw_image *image, const Elf64_Phdr *segment, size_t file_size) {
    if (image->segment_count == KW_MAX_SEGMENTS || segment->p_offset > file_size ||
        segment->p_filesz > file_size - segment->p_offset || segment->p_filesz > segment->p_memsz ||
        segment->p_vaddr > ADDRESS_LIMIT || segment->p_memsz > ADDRESS_LIMIT ||
        segment->p_align > ADDRESS_LIMIT || (segment->p_align & (segment->p_align - 1)) ||
        segment->p_vaddr < image->size)
        return damaged("segment");
    if (segment->p_memsz) {
        image->segments[image->segment_count++] = *segment;
        image->size = page_end(segment->p_vaddr + segment->p_memsz);
    }
    return NULL;
}

static kw_error *read_headers(kw_span object, kw_image *image, Elf64_Phdr *dynamic,
                              Elf64_Phdr *frames) {
    Elf64_Ehdr file;
    if (!kw_elf_header(object, &file) || file.e_type != ET_DYN)
        return kw_error_create(KW_ERROR_INPUT, "this is not a 64-bit ELF shared object");
    if (file.e_machine != MACHINE)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "the object is for another architecture");
    if (file.e_phentsize != sizeof(Elf64_Phdr) || file.e_phoff > object.size ||
        file.e_phnum * sizeof(Elf64_Phdr) > object.size - file.e_phoff)
        return damaged("program headers");

    for (size_t i = 0; i < file.e_phnum; i++) {
        Elf64_Phdr header;
        memcpy(&header, object.data + file.e_phoff + i * sizeof header, sizeof header);
        if (header.p_type == PT_LOAD)
            KW_TRY(add_segment(image, &header, object.size));
        else if (header.p_type == PT_DYNAMIC)
            *dynamic = header;
        else if (header.p_type == PT_GNU_EH_FRAME)
            *frames = header;
        else if (header.p_type == PT_GNU_RELRO)
            image->relro = header;
        else if (header.p_type == PT_TLS)
            return kw_error_create(KW_ERROR_UNSUPPORTED, "the object has native thread-locals");
    }
    if (!image->size || image->relro.p_vaddr > image->size ||
        image->relro.p_memsz > ADDRESS_LIMIT ||
        page_start(image->relro.p_vaddr + image->relro.p_memsz) > image->size)
        return damaged("program headers");
    return NULL;
}

static bool reserve(kw_image *image) {
    size_t page = getpagesize(), alignment = page;
    for (size_t i = 0; i < image->segment_count; i++)
        alignment = KW_MAX(alignment, image->segments[i].p_align);
    size_t slack = alignment - page;
    char *start = mmap(NULL, image->size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return false;
    size_t lead = -(uintptr_t)start % alignment;
    image->base = start + lead;
    if (lead)
        munmap(start, lead);
    if (lead < slack)
        munmap(image->base + image->size, slack - lead);
    return true;
}

static bool map_over(char *start, size_t size, int protection, int fd, off_t offset) {
    int flags = MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);
    return size == 0 || mmap(start, size, protection, flags, fd, offset) != MAP_FAILED;
}

static bool map_segment(const kw_image *image, const Elf64_Phdr *segment, kw_span object, int fd) {
    int protection = segment->p_flags & PF_X ? PROT_READ | PROT_EXEC : PROT_READ;
    if (segment->p_flags & PF_W)
        protection = PROT_READ | PROT_WRITE; /* and then never executable */
    char *content = image->base + segment->p_vaddr;
    size_t lead = segment->p_vaddr - page_start(segment->p_vaddr);
    size_t stored = page_end(lead + segment->p_filesz), size = page_end(lead + segment->p_memsz);
    char *start = content - lead;

    bool has_zeros = segment->p_memsz > segment->p_filesz;
    if (fd >= 0 && segment->p_filesz && (!has_zeros || protection & PROT_WRITE) &&
        map_over(start, stored, protection, fd, segment->p_offset - lead)) {
        if (has_zeros)
            memset(content + segment->p_filesz, 0, stored - lead - segment->p_filesz);
        return map_over(start + stored, size - stored, protection, -1, 0);
    }
    if (!map_over(start, size, PROT_READ | PROT_WRITE, -1, 0))
        return false;
    memcpy(content, object.data + segment->p_offset, segment->p_filesz);
    if (protection & PROT_EXEC)
        __builtin___clear_cache(content, content + segment->p_filesz);
    return mprotect(start, size, protection) == 0;
}

static kw_error *read_dynamic(kw_image *image, const Elf64_Phdr *header) {
    const Elf64_Dyn *entries = kw_image_at(image, header->p_vaddr, header->p_memsz, 8);
    for (size_t i = 0; entries && i < header->p_memsz / sizeof *entries && entries[i].d_tag; i++) {
        if ((uint64_t)entries[i].d_tag < DT_NUM)
            image->dynamic[entries[i].d_tag] = entries[i].d_un.d_val;
        else if (entries[i].d_tag == DT_GNU_HASH)
            image->gnu_hash = entries[i].d_un.d_ptr;
    }
    const uint64_t *tags = image->dynamic;
    if (!entries || !image->gnu_hash || !kw_image_at(image, tags[DT_STRTAB], tags[DT_STRSZ], 1) ||
        !kw_image_at(image, tags[DT_INIT_ARRAY], tags[DT_INIT_ARRAYSZ], 8) ||
        !kw_image_at(image, tags[DT_FINI_ARRAY], tags[DT_FINI_ARRAYSZ], 8))
        return damaged("dynamic section");
    if (tags[DT_RELSZ] || tags[DT_RELRSZ])
        return kw_error_create(KW_ERROR_UNSUPPORTED, "the object has packed relocations");
    return NULL;
}

/* Linkers put the index and the entries in one segment. */
static kw_frame_tables find_frames(const kw_image *image, const Elf64_Phdr *index) {
    enum { INDEX_HEADER = 12 };
    const Elf64_Phdr *segment = segment_of(image, index->p_vaddr, INDEX_HEADER);
    if (!index->p_memsz || !segment)
        return (kw_frame_tables){0};
    return (kw_frame_tables){kw_image_at(image, index->p_vaddr, INDEX_HEADER, 4),
                             {image->base + segment->p_vaddr, segment->p_filesz}};
}

kw_error *kw_image_map(kw_span object, int fd, kw_image *image) {
    *image = (kw_image){0};
    Elf64_Phdr dynamic = {0}, frames = {0};
    KW_TRY(read_headers(object, image, &dynamic, &frames));
    bool mapped = reserve(image);
    for (size_t i = 0; mapped && i < image->segment_count; i++)
        mapped = map_segment(image, &image->segments[i], object, fd);
    kw_error *error = mapped ? read_dynamic(image, &dynamic)
                             : kw_error_from_errno("cannot map %zu bytes of code", image->size);
    if (error)
        kw_image_unmap(image);
    else
        image->frames = find_frames(image, &frames);
    return error;
}

void kw_image_unmap(kw_image *image) {
    if (image->base)
        munmap(image->base, image->size);
    image->base = NULL;
}

static const Elf64_Sym *symbol_at(const kw_image *image, uint64_t index, const char **name) {
    const Elf64_Sym *symbol =
        kw_image_at(image, image->dynamic[DT_SYMTAB] + index * sizeof *symbol, sizeof *symbol, 8);
    uint64_t size = image->dynamic[DT_STRSZ];
    if (!symbol || symbol->st_name >= size)
        return NULL;
    *name = image->base + image->dynamic[DT_STRTAB] + symbol->st_name;
    return memchr(*name, 0, size - symbol->st_name) ? symbol : NULL;
}

static uintptr_t address_of(const kw_image *image, const Elf64_Sym *symbol) {
    return (symbol->st_shndx == SHN_ABS ? 0 : (uintptr_t)image->base) + symbol->st_value;
}

void *kw_image_symbol(const kw_image *image, const char *name) {
    const struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } *table = kw_image_at(image, image->gnu_hash, sizeof *table, 4);
    if (!table || !table->bucket_count)
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;

    uint64_t buckets = image->gnu_hash + sizeof *table + 8ULL * table->bloom_words;
    uint64_t chains = buckets + 4ULL * table->bucket_count - 4ULL * table->first_symbol;
    const uint32_t *first = kw_image_at(image, buckets + 4ULL * (hash % table->bucket_count), 4, 4);
    for (uint64_t index = first ? *first : 0; index; index++) {
        const char *candidate;
        const uint32_t *link = kw_image_at(image, chains + 4 * index, 4, 4);
        const Elf64_Sym *symbol = link ? symbol_at(image, index, &candidate) : NULL;
        if (symbol && symbol->st_shndx != SHN_UNDEF && strcmp(candidate, name) == 0)
            return (void *)address_of(image, symbol);
        if (!symbol || *link & 1)
            break;
    }
    return NULL;
}

typedef struct linker {
    kw_image *image;
    kw_binder *bind;
    void *context;
    uint64_t last_index; /* relocations come sorted by symbol, so one answer is worth keeping */
    void *last_address;
} linker;

static kw_error *resolve(linker *link, uint64_t index) {
    if (index == link->last_index)
        return NULL;
    const char *name;
    const Elf64_Sym *symbol = symbol_at(link->image, index, &name);
    if (!symbol)
        return damaged("symbol");
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "'%s' is a preemptible ifunc", name);
    link->last_index = index;
    link->last_address = NULL;
    if (index && symbol->st_shndx == SHN_UNDEF)
        return link->bind(link->context, name, ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
                          &link->last_address);
    if (index)
        link->last_address = (void *)address_of(link->image, symbol);
    return NULL;
}

static kw_error *relocate(linker *link, Elf64_Rela entry) {
    uint32_t type = ELF64_R_TYPE(entry.r_info);
    if (type == 0)
        return NULL;
    uintptr_t value = entry.r_addend;
    const Elf64_Phdr *segment = segment_of(link->image, entry.r_offset, sizeof value);
    if (!segment || !(segment->p_flags & PF_W))
        return damaged("relocation");

    if (type == RELATIVE) {
        value += (uintptr_t)link->image->base;
    } else if (type == ABSOLUTE || type == GOT_ENTRY || type == PLT_ENTRY) {
        KW_TRY(resolve(link, ELF64_R_SYM(entry.r_info)));
        value += (uintptr_t)link->last_address;
    } else if (type == INDIRECT) {
        link->image->has_indirect_functions = true;
    } else {
        return kw_error_create(KW_ERROR_UNSUPPORTED, "the object has a relocation of type %u",
                               type);
    }
    memcpy(link->image->base + entry.r_offset, &value, sizeof value);
    return NULL;
}

static void *run_resolver(void *resolver) {
#ifdef __aarch64__
    /* Its ABI hands a resolver the processor's features. */
    const __ifunc_arg_t features = {sizeof features, getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
    return ((void *(*)(uint64_t, const __ifunc_arg_t *))resolver)(
        features._hwcap | _IFUNC_ARG_HWCAP, &features);
#else
    return ((void *(*)(void))resolver)();
#endif
}

/* A resolver may itself need the other relocations, so these come last. */
static kw_error *relocate_indirect(linker *link, Elf64_Rela entry) {
    if (ELF64_R_TYPE(entry.r_info) == INDIRECT) {
        void *chosen = run_resolver(link->image->base + entry.r_addend);
        memcpy(link->image->base + entry.r_offset, &chosen, sizeof chosen);
    }
    return NULL;
}

static kw_error *each_relocation(linker *link, kw_error *(*apply)(linker *, Elf64_Rela)) {
    static const struct {
        int address, size;
    } tables[] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t table = 0; table < KW_COUNT(tables); table++) {
        uint64_t size = link->image->dynamic[tables[table].size];
        const Elf64_Rela *entries =
            kw_image_at(link->image, link->image->dynamic[tables[table].address], size, 8);
        if (size && !entries)
            return damaged("relocation table");
        for (size_t i = 0; i < size / sizeof *entries; i++)
            KW_TRY(apply(link, entries[i]));
    }
    return NULL;
}

kw_error *kw_image_link(kw_image *image, kw_binder *bind, void *context) {
    return each_relocation(&(linker){image, bind, context}, relocate);
}

void kw_image_seal(kw_image *image) {
    if (image->has_indirect_functions)
        each_relocation(&(linker){image}, relocate_indirect);
    uint64_t start = page_start(image->relro.p_vaddr);
    uint64_t end = page_start(image->relro.p_vaddr + image->relro.p_memsz);
    if (end > start)
        mprotect(image->base + start, end - start, PROT_READ);
}
