/* Taking a thread out of a kernel, from a signal handler on that thread. */
#ifndef KW_STOP_PREEMPT_H
#define KW_STOP_PREEMPT_H

#include "runtime/parallel/part.h"

#include <ucontext.h>

/* The innermost place on a part's stack with only the kernel's own frames outside it. */
typedef struct kw_safepoint {
    enum {
        KW_SAFEPOINT_NONE,
        KW_SAFEPOINT_IN_KERNEL, /* the thread is there now */
        KW_SAFEPOINT_IN_WAIT,   /* it is blocked in a function that may be left */
        KW_SAFEPOINT_AT_RETURN, /* it gets there when a function returns */
    } kind;
    uintptr_t *return_address; /* that function's, on the stack or in the context */
    kw_rt_site site;           /* the kernel's innermost line, where known */
} kw_safepoint;

kw_safepoint kw_safepoint_find(const kw_rt_part *part, ucontext_t *context);

/* Once the handler has returned, the thread leaves its part on reaching the safepoint. */
void kw_safepoint_arm(const kw_safepoint *point, ucontext_t *context);

#endif
