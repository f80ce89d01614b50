/* Where each reference to a buffer is taken, handed on and released.
 *
 * An *owner* is a value that holds one reference: an allocation, or the result or block argument
 * that receives a buffer from a loop, branch, callee or task. Views and a function's arguments only
 * borrow. An owner's reference is released after the last use of it or of what borrows from it. If
 * that use hands the buffer on, the reference moves with it; any other use that hands it on takes a
 * new one. A buffer that never has two references needs no count, and its release is a plain free.
 */
#ifndef KW_COMPILER_MEMORY_OWNERSHIP_H
#define KW_COMPILER_MEMORY_OWNERSHIP_H

#include "compiler/memory/escapes.h"

typedef struct kw_count_change {
    MlirValue object;
    MlirOperation before;
} kw_count_change;

typedef struct kw_ownership {
    KW_VEC(kw_count_change) retains, releases; /* at one place, the retains come first */
    kw_map managed;                            /* values that may be a managed buffer */
    kw_map counted;                            /* values whose buffer may have other references */
    kw_value_list containers; /* the new `async.value`s that are handed a reference */
    bool has_shifted_views;   /* some managed buffer is handed on as a `memref.view` */
} kw_ownership;

/* It plans for the values that are of a kind: buffers, or futures (tasks/futures.h). Its only
 * change to the module is a block on each edge that may need a release. */
kw_ownership kw_plan_ownership(MlirOperation module, const kw_call_graph *graph,
                               const kw_flow_list *managed, bool (*is_of_kind)(MlirType));

/* Whether a function's callers become owners of that result. */
bool kw_returns_reference(const kw_ownership *plan, MlirOperation function, intptr_t position);

#endif
