/* Emulated thread-locals, which need nothing from the system's loader. */
#ifndef KW_RUNTIME_TLS_H
#define KW_RUNTIME_TLS_H

#include <stdatomic.h>
#include <stddef.h>

/* The symbol of a variable's control block is this and then the variable's name. */
#define KW_RT_TLS_PREFIX "__emutls_v."

/* As LLVM lays it out. One with no alignment is ours, and stands for a native thread-local of
 * another library, such as those behind std::call_once. */
typedef struct kw_rt_tls_control {
    size_t size, alignment;
    atomic_size_t number; /* 0 until first used, and always for a native one */
    union {
        const void *initial;                                     /* NULL for zeros */
        void *(*locate)(const struct kw_rt_tls_control *native); /* the calling thread's copy */
    };
} kw_rt_tls_control;

/* Frees every thread's copy of the thread-locals that are defined in this range of memory. */
void kw_rt_tls_forget(const void *start, size_t size);

#endif
