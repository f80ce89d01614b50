/* The words for a kernel's failure. */
#ifndef KW_RUNTIME_FAILURE_H
#define KW_RUNTIME_FAILURE_H

#include "runtime/abi.h"

#include <stddef.h>

/* Words a failure, without its place, as snprintf would. */
int kw_rt_describe(const kw_rt_site *site, int64_t a, int64_t b, char *text, size_t size);

/* Reports a failure that has no call to return from. */
_Noreturn void kw_rt_abort(const kw_rt_site *site, int64_t a, int64_t b);

#endif
