/* The functions of a binary that are to be explained, each with its listing and its graph. */
#ifndef KW_EXPLAIN_DISASSEMBLY_H
#define KW_EXPLAIN_DISASSEMBLY_H

#include "explain/code/graph.h"

typedef struct kw_function_body {
    const kw_routine *routine; /* NULL if this function was not asked for */
    kw_listing listing;
    kw_cfg graph;
    uint32_t depth; /* of the loops around the calls that lead here */
    double share;   /* of a recording's samples */
} kw_function_body;

typedef struct kw_disassembly {
    kw_binary binary;
    KW_VEC(kw_function_body) bodies; /* one for each of the binary's routines */
    size_t cycle_count;              /* in all of them */
    kw_arena arena;
} kw_disassembly;

/* Reads no function yet. The result needs what kw_binary_open does. */
void kw_disassembly_open(kw_span image, kw_span debug, kw_tools tools, kw_names wanted,
                         kw_disassembly *disassembly);
void kw_disassembly_destroy(kw_disassembly *disassembly);

/* Reads the `wanted` functions with their outlined parts and all that they call, or else every
 * function. A name that it lacks is an error, unless there is `found`, which gets those that it
 * has. */
kw_error *kw_disassembly_read(kw_disassembly *disassembly, kw_names wanted, bool *found);
kw_error *kw_disassembly_read_body(kw_disassembly *disassembly, kw_function_body *body);

/* NULL if no function has that address. */
kw_function_body *kw_disassembly_body_at(const kw_disassembly *disassembly, uint64_t address);

/* NULL if no function that was read has that address. */
kw_code_step *kw_disassembly_step_at(const kw_disassembly *disassembly, uint64_t address);

#endif
