/* Memory for bookkeeping. These calls cannot fail: a process that cannot find a few bytes for a
 * name aborts. Memory whose size a user decides (files, arrays) comes from malloc instead, and
 * its lack is a KW_ERROR_LIMIT. Everything here is released with free(). */
#ifndef KW_BASE_MEMORY_H
#define KW_BASE_MEMORY_H

#include <kernwright/api.h>

#include <stdlib.h>

#define KW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KW_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zeroed. */
__attribute__((returns_nonnull)) void *kw_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *kw_realloc(void *memory, size_t count, size_t size);

/* NULL for NULL. */
char *kw_strdup(const char *string);

/* Gives the system back the whole pages inside the bytes. Those of a mapped file are read again if
 * they are used, and any others become zeros. */
void kw_release_pages(kw_span bytes);

static inline size_t kw_round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

#endif
