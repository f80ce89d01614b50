/* A session: one call of a compiled entry, from kw_vk_enter to kw_vk_leave. It holds the mirrors of
 * the arrays that are not kept, since the caller may change those between calls. Sessions belong to
 * a thread, and nest when a kernel calls out to code that calls another. */
#ifndef KW_VULKAN_OFFLOAD_SESSION_H
#define KW_VULKAN_OFFLOAD_SESSION_H

#include "runtime/call.h"
#include "vulkan/offload/mirror.h"
#include "vulkan/offload/program.h"

typedef struct kw_array_argument {
    kw_range range;
    const char *first;
    size_t element_size;
    bool has_gaps;
} kw_array_argument;

typedef struct kw_session {
    struct kw_session *outer;
    kw_rt_call *call;
    kw_vk_program *program;
    kw_mirrors mirrors;

    kw_vulkan_buffer *failure; /* a kw_device_failure, from the first checked kernel on */
    bool may_have_failed;      /* a checked kernel was launched since that was last read */

    /* The arguments of the next launch. */
    KW_VEC(kw_array_argument) arrays;
    KW_VEC(uint32_t) scalars;
    bool ignores_failures;
    size_t strides; /* the bits that any of kw_vk_note_stride's had */
} kw_session;

/* This thread's innermost session. Having none is raised as an error. */
kw_session *kw_session_current(void);

/* The mirror, kept or the session's own, that holds a range. There is one after this call, until
 * the next call that is given an overlapping range. The caller holds the device's lock. */
kw_error *kw_session_mirror(kw_session *session, kw_range range, kw_mirror **mirror);

/* Sees to it that the session has its `failure`. The caller holds the device's lock. */
kw_error *kw_session_expect_failure(kw_session *session);

/* Waits to learn whether a kernel has failed, which is left to be raised later. The caller holds
 * the device's lock. */
kw_error *kw_session_has_failed(kw_session *session, bool *failed);

/* As kw_device_keep_results. */
void kw_session_keep_results(bool keep);

#endif
