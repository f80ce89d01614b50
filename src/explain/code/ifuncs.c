/* Only the resolver knows its answer, so a child maps the file and calls it. dlopen would refuse a
 * program, and would run a library's constructors. The child may make no system call but its exit.
 */
#include "explain/code/ifuncs.h"

#ifdef __x86_64__

#include "base/process.h"
#include "format/elf.h"

#include <dlfcn.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 2, LOWEST_ADDRESS = 1 << 16 };

static const uint64_t largest_image = UINT64_C(1) << 32;

typedef struct resolution {
    kw_span image;
    uint64_t resolver, *variant;
    uintptr_t base;
    uint64_t start, end;
} resolution;

// NOLINTBEGIN(*-no-int-to-ptr): a loader works with addresses

static bool map_segments(resolution *r) {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    kw_elf_header(r->image, &file);
    for (size_t i = 0; kw_segment_at(r->image, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            r->end = KW_MAX(r->end, segment.p_vaddr + segment.p_memsz);
    r->start = file.e_type == ET_EXEC ? LOWEST_ADDRESS : 0;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (r->start ? MAP_FIXED : 0);
    void *memory = r->end > largest_image ? MAP_FAILED
                                          : mmap((void *)r->start, r->end - r->start,
                                                 PROT_READ | PROT_WRITE, flags, -1, 0);
    r->base = (uintptr_t)memory - r->start;
    for (size_t i = 0; memory != MAP_FAILED && kw_segment_at(r->image, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_vaddr < r->start || segment.p_vaddr > r->end ||
            segment.p_filesz > r->end - segment.p_vaddr || segment.p_offset > r->image.size ||
            segment.p_filesz > r->image.size - segment.p_offset)
            return false;
        memcpy((void *)(r->base + segment.p_vaddr), r->image.data + segment.p_offset,
               segment.p_filesz);
    }
    return memory != MAP_FAILED;
}

/* What the file imports, such as the C library's record of the CPU, is this process's. */
static void relocate(const resolution *r, const Elf64_Shdr *header, kw_span rows) {
    kw_elf_symbols table = kw_elf_symbols_at(r->image, header->sh_link);
    for (Elf64_Rela row; rows.size >= sizeof row; rows.size -= sizeof row) {
        memcpy(&row, rows.data + rows.size - sizeof row, sizeof row);
        kw_elf_symbol symbol = {.name = ""};
        uint32_t type = ELF64_R_TYPE(row.r_info);
        kw_elf_symbol_at(&table, ELF64_R_SYM(row.r_info), &symbol);
        bool binds = type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT || type == R_X86_64_64;
        if ((!binds && type != R_X86_64_RELATIVE) || row.r_offset < r->start ||
            row.r_offset > r->end - sizeof(uintptr_t))
            continue;
        uintptr_t value = row.r_addend + (binds && symbol.entry.st_shndx == SHN_UNDEF
                                              ? (uintptr_t)dlsym(RTLD_DEFAULT, symbol.name)
                                              : r->base + symbol.entry.st_value);
        memcpy((void *)(r->base + row.r_offset), &value, sizeof value);
    }
}

static void protect_code(const resolution *r) {
    Elf64_Phdr segment;
    for (size_t i = 0; kw_segment_at(r->image, i, &segment); i++) {
        uint64_t before = segment.p_vaddr % (uint64_t)sysconf(_SC_PAGESIZE);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            mprotect((void *)(r->base + segment.p_vaddr - before), before + segment.p_filesz,
                     PROT_READ | PROT_EXEC);
    }
}

static bool forbid_system_calls(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){KW_COUNT(rules), rules}) == 0;
}

static void call_resolver(void *context) {
    resolution r = *(resolution *)context;
    alarm(PATIENCE_SECONDS);
    if (!map_segments(&r))
        return;
    Elf64_Shdr header;
    kw_span content;
    for (size_t i = 0; kw_elf_section_at(r.image, i, &header, &content); i++)
        if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
            relocate(&r, &header, content);
    protect_code(&r);
    if (forbid_system_calls())
        *r.variant = ((uintptr_t (*)(void))(r.base + r.resolver))() - r.base;
}

// NOLINTEND(*-no-int-to-ptr)

uint64_t kw_resolve_ifunc(const kw_binary *binary, uint64_t resolver) {
    Elf64_Ehdr file;
    resolution r = {binary->image, resolver};
    if (!binary->linked || !kw_elf_header(binary->image, &file) || file.e_machine != EM_X86_64)
        return 0;
    kw_error *error = kw_map_shared(sizeof *r.variant, (void **)&r.variant);
    if (error) {
        kw_error_destroy(error);
        return 0;
    }
    kw_error_destroy(kw_child_run(call_resolver, &r, &(int){0}));
    uint64_t variant = *r.variant;
    munmap(r.variant, sizeof variant);
    return kw_binary_routine_at(binary, variant) ? variant : 0;
}

#else

uint64_t kw_resolve_ifunc(const kw_binary *binary, uint64_t resolver) {
    (void)binary, (void)resolver;
    return 0;
}

#endif
