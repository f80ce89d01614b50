#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_abort(void *memory) {
    if (!memory)
        abort();
    return memory;
}

void *kw_alloc(size_t count, size_t size) {
    return or_abort(calloc(KW_MAX(count, 1), size));
}

void *kw_realloc(void *memory, size_t count, size_t size) {
    return or_abort(reallocarray(memory, KW_MAX(count, 1), size));
}

char *kw_strdup(const char *string) {
    return string ? or_abort(strdup(string)) : NULL;
}

void kw_release_pages(kw_span bytes) {
    size_t page = getpagesize(), before = -(uintptr_t)bytes.data % page;
    if (bytes.size >= before + page)
        madvise((char *)bytes.data + before, (bytes.size - before) / page * page, MADV_DONTNEED);
}
