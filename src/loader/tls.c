#include "loader/tls.h"

#include <link.h>

/* The argument of __tls_get_addr, which the ABIs of x86-64 and AArch64 lay out alike. */
typedef struct tls_index {
    size_t module, offset;
} tls_index;

void *__tls_get_addr(const tls_index *index); /* NOLINT(bugprone-reserved-identifier) */

typedef struct native_variable {
    kw_rt_tls_control control;
    tls_index index;
} native_variable;

static void *locate(const kw_rt_tls_control *control) {
    return __tls_get_addr(&((const native_variable *)control)->index);
}

typedef struct search {
    uintptr_t address;
    tls_index found;
} search;

static int search_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    search *s = context;
    s->found = (tls_index){library->dlpi_tls_modid, s->address - (uintptr_t)library->dlpi_tls_data};
    for (size_t i = 0; library->dlpi_tls_data && i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == PT_TLS)
            return s->found.offset < library->dlpi_phdr[i].p_memsz;
    return 0;
}

kw_rt_tls_control *kw_tls_import(const void *address, kw_arena *arena) {
    search s = {(uintptr_t)address};
    if (!dl_iterate_phdr(search_library, &s))
        return NULL;
    native_variable *variable = kw_arena_alloc(arena, 1, sizeof *variable);
    variable->control.locate = locate;
    variable->index = s.found;
    return &variable->control;
}
