/* Walks a thread's stack from a signal handler, through kernels and libraries alike.
 *
 * libgcc's unwinder cannot be used there: it locks and allocates once any JIT has registered code.
 * This one does neither, and stops at whatever it cannot follow. Hold the images while using it. */
#ifndef KW_LISTENERS_UNWIND_H
#define KW_LISTENERS_UNWIND_H

#include "loader/image.h"

#include <ucontext.h>

typedef struct kw_unwinder {
    uintptr_t address; /* within the frame's current instruction: for a caller, its call */
    uintptr_t stack, frame, link;
    uintptr_t readable_page;
    bool interrupted; /* this is the innermost frame */

    /* Of the frame that the last step left. */
    uintptr_t callee;     /* where its function starts; 0 if that has no unwinding information */
    uintptr_t *link_slot; /* where it keeps its return address; NULL if in a register */
    bool callee_catches;  /* its function has a personality routine, so exceptions may end there */
} kw_unwinder;

kw_unwinder kw_unwinder_at(const ucontext_t *context);

/* Moves to the caller. False if there is none to be found. */
bool kw_unwinder_step(kw_unwinder *unwinder);

/* How every linker begins .eh_frame_hdr: version 1, and 32-bit distances throughout. */
#define KW_FRAME_INDEX_FORMAT "\x01\x1b\x03\x3b"

/* A function's unwinding information in .eh_frame, each part with its leading length. */
typedef struct kw_frame_entry {
    kw_span common, own; /* the CIE and the FDE */
    uintptr_t start;
} kw_frame_entry;

/* The entry lies within `frames.memory`, however damaged the tables are. */
bool kw_frame_entry_find(kw_frame_tables frames, uintptr_t address, kw_frame_entry *entry);

#endif
