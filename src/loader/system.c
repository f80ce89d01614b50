/* _dl_find_object came with glibc 2.35, and to link it would shut out 2.34. There the libraries are
 * walked instead. That takes a lock, but one that its holder may take again. */
#include "loader/system.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static int (*find_object)(void *address, struct dl_find_object *found);

/* A signal handler may not call dlsym. */
__attribute__((constructor)) static void look_up(void) {
    if (!(find_object = dlvsym(RTLD_DEFAULT, "_dl_find_object", "GLIBC_2.35")))
        dlerror();
}

typedef struct search {
    uintptr_t address;
    void *index;
} search;

static int search_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    search *s = context;
    bool holds = false;
    s->index = NULL;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        holds |= segment->p_type == PT_LOAD && s->address - start < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            s->index = (void *)start;
    }
    return holds;
}

void *kw_system_frame_index(const void *address) {
    struct dl_find_object found;
    if (find_object)
        return find_object((void *)address, &found) == 0 ? found.dlfo_eh_frame : NULL;
    search s = {(uintptr_t)address};
    return dl_iterate_phdr(search_library, &s) ? s.index : NULL;
}
