/* What generated code calls. The compiler emits these calls, and the runtime defines them.
 * The calls that count references are in buffers.h, references.h and quarantine.h. */
#ifndef KW_RUNTIME_ABI_H
#define KW_RUNTIME_ABI_H

#include <stdbool.h>
#include <stdint.h>

typedef enum kw_rt_failure {
    KW_RT_ASSERTION,        /* `text` is the assertion's own message */
    KW_RT_DIVISION_BY_ZERO, /* no details */
    KW_RT_DIVISION_OVERFLOW,
    KW_RT_SIZE_MISMATCH, /* "<text> is <a>, but must be <b>" */
    KW_RT_OUT_OF_BOUNDS, /* "index <a> is out of bounds for <text> of size <b>" */
    KW_RT_OUT_OF_MEMORY, /* `a` bytes were wanted */
    KW_RT_DEVICE,        /* `text` is all of the message, and `a` is its kw_error_kind */
    KW_RT_OTHER,         /* `text` is all of the message */
} kw_rt_failure;

/* A place in a kernel that can fail. */
typedef struct kw_rt_site {
    const char *file, *text;
    uint32_t line, column;
    uint32_t failure; /* a kw_rt_failure */
} kw_rt_site;

/* Ends the enclosing checked or packed call with an error. With no such call on this thread, as
 * under a raw pointer, it reports on standard error and aborts, as a C assertion does. */
_Noreturn void kw_rt_fail(const kw_rt_site *site, int64_t a, int64_t b);

/* Memory for a buffer, compatible with malloc and free; its lack is a failure at `site`. The
 * enclosing call keeps track of it: a result whose `allocated` pointer came from here belongs to
 * the caller, and whatever else is still allocated when the call returns or fails is freed. */
void *kw_rt_alloc(int64_t size, const kw_rt_site *site);

/* The same, untracked. Only exports and pickles of earlier releases import it. */
void *kw_rt_alloc_lasting(int64_t size, const kw_rt_site *site);

/* Frees either kind, or anything else from malloc. */
void kw_rt_free(void *memory);

/* Shapes this thread's eight AMX tiles as 16 rows of 64 bytes, until the code releases them. False
 * if the system does not let the process use them. */
bool kw_rt_open_amx(void);

/* For code that shapes the tiles itself. It fails at `site` if the process may not use them. */
void kw_rt_require_amx(const kw_rt_site *site);

#endif
