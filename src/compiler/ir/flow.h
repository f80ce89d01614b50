/* Where a buffer can go: through views, loops, branches, calls, returns and tasks. The answer errs
 * on the side of too many places. */
#ifndef KW_COMPILER_IR_FLOW_H
#define KW_COMPILER_IR_FLOW_H

#include "compiler/ir/inspect.h"
#include "compiler/ir/map.h"

/* Marks a function that is done with its arguments, and has freed its own buffers, on return. */
#define KW_BORROWS "kw.borrows"

#define KW_FUNCTIONS "func.func async.func llvm.func"

/* The operations whose regions may run after they have ended. */
#define KW_TASKS "async.execute omp.task omp.taskloop omp.target"

/* A module's functions and the calls between them. It holds until either are added or erased. */
typedef struct kw_call_graph {
    kw_map functions;
} kw_call_graph;

kw_call_graph kw_call_graph_of(MlirOperation module);

/* The function that a `func.call` or `async.call` calls, or null unless that has a body. */
MlirOperation kw_callee(const kw_call_graph *graph, MlirOperation call);

/* The calls of a function that has a body. */
const kw_op_list *kw_callers(const kw_call_graph *graph, MlirOperation function);

/* Whether `op` calls code that is out of sight, and that may do anything with its arguments. */
bool kw_is_foreign_call(const kw_call_graph *graph, MlirOperation op);

/* Whether `op`'s first result is its first operand's buffer, with the same aligned pointer. */
bool kw_is_view(MlirOperation op);

/* The memref that `value` is a view of, through any number of views; or else itself. */
MlirValue kw_view_root(MlirValue value);

/* Whether `value` is an argument of a `func.func`. */
bool kw_is_argument(MlirValue value);

/* Whether two view roots of one function certainly are, or else may be, the same buffer. */
bool kw_is_same_buffer(MlirValue x, MlirValue y);
bool kw_may_overlap(MlirValue x, MlirValue y);

/* Appends the block arguments and results that an operand becomes when control passes on: into a
 * loop, out of a region, along a branch, back to the callers, or into and out of a task. False if
 * `op` does not forward that operand. A `func.call` only lends its arguments. */
bool kw_find_receivers(const kw_call_graph *graph, MlirOperation op, intptr_t operand,
                       kw_value_list *receivers);

typedef struct kw_flow {
    kw_value_list aliases;      /* the buffer, and each value that may be it or a view of it */
    KW_VEC(MlirOpOperand) uses; /* of those */
    bool written;
    bool freed;
    bool addressed; /* turned into a pointer that may outlive its block */
    bool stored;    /* put in memory */
    bool forwarded; /* it has receivers, or is returned */
    bool shifted;   /* some alias has another aligned pointer, into the same allocation */
    bool rebased;   /* some alias may have other pointers altogether */
    bool lost;      /* used at a time, or handed on in a way, that cannot be told */
} kw_flow;

kw_flow kw_follow(const kw_call_graph *graph, MlirValue buffer);
void kw_flow_destroy(kw_flow *flow);

/* Whether `op` turns a memref into a pointer that may be used as one. */
bool kw_takes_address(MlirOperation op);

#endif
