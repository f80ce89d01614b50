/* What the library asks of the interpreter, which lives in the compiler process, and its answer.
 * The request travels in a job whose stage is KW_INTERPRET_STAGE. */
#ifndef KW_FORMAT_INTERPRETATION_H
#define KW_FORMAT_INTERPRETATION_H

#include "format/wire.h"

#include <kernwright/type.h>

#define KW_INTERPRET_STAGE "interpret"

/* Gives a manifest with the entries' signatures and nothing else. */
#define KW_ENTRIES_STAGE "entries"

enum {
    KW_BOUND_LOOSE = 1,   /* a number from `low` to `high`, or an integer of any value */
    KW_BOUND_NAN = 2,     /* or else NaN */
    KW_BOUND_UNKNOWN = 4, /* poison, or never written */
};

/* The values that a correct compiler may give for one number. With no flags there is only one. */
typedef struct kw_tolerance {
    double low, high;
    uint32_t flags;
    uint32_t origin; /* what computed it: an index into the answer's `origins` */
} kw_tolerance;

/* A scalar or an array, in row-major order. */
typedef struct kw_dense {
    kw_element element;
    int32_t rank;
    int64_t shape[KW_MAX_RANK];
    kw_span bytes;
    kw_span
        bounds; /* empty, or a kw_tolerance for each number, two for a complex one; not aligned */
} kw_dense;

typedef struct kw_dense_list {
    kw_dense *items;
    size_t count;
} kw_dense_list;

typedef struct kw_requested_call {
    const char *entry;
    kw_dense_list arguments;
    bool is_optional; /* it may be given up if it, or all before it, take long */
} kw_requested_call;

typedef struct kw_interpreter_request {
    bool with_bounds;
    uint32_t
        after_step; /* 0 for the source; else what this many steps of the lowering make of it */
    struct {
        kw_requested_call *items; /* in order: each sees the globals that the last left */
        size_t count;
    } calls;
} kw_interpreter_request;

typedef enum kw_ending {
    KW_RETURNED,
    KW_FAILED_CHECK,   /* in a way that compiled code must report too */
    KW_BAD_DIVISION,   /* which compiled code reports, unless it never needs the quotient */
    KW_UNDEFINED,      /* by behaviour that MLIR leaves open, such as a branch on poison */
    KW_MISUSED_MEMORY, /* by a race, or a use of freed or uninitialised memory */
    KW_OVER_BUDGET,
    KW_NOT_INTERPRETED, /* at an operation or type that the interpreter lacks */
    KW_ENDING_COUNT
} kw_ending;

typedef struct kw_outcome {
    kw_ending ending;
    const char *message; /* NULL if it returned */
    kw_location location;
    int64_t mismatch[2];   /* two sizes that had to be equal, if that is why it failed */
    kw_dense_list outputs; /* the results, then the memref arguments */
    kw_span printed;
    kw_dense printed_numbers; /* as f64; only with bounds */

    /* Where the run took one of several ways that are all allowed, as at a branch on a sum that
     * may be reordered. No file if it never did. */
    kw_location fork;
    bool used_globals;   /* it or an earlier call wrote one */
    bool resets_globals; /* their state is now in doubt, so the next call starts afresh */
} kw_outcome;

typedef struct kw_interpreter_answer {
    uint32_t step_count; /* how many steps ran; below `after_step` if the lowering has no more */
    const char *step;    /* the last of them; may be NULL */
    kw_location step_location;
    struct {
        kw_outcome *items;
        size_t count;
    } outcomes;
    struct {
        kw_location *items;
        size_t count;
    } origins;
} kw_interpreter_answer;

/* Each encodes or decodes, as the wire does. */
void kw_wire_interpreter_request(kw_wire *wire, kw_interpreter_request *request);
void kw_wire_interpreter_answer(kw_wire *wire, kw_interpreter_answer *answer);

#endif
