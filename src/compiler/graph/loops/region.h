/* Regions: runs of the source's own loops that are worth reordering, copied into a function.
 *
 *     if (!@f.loops(arrays, scalars))      tests what its code assumes, and then runs that code
 *         the loops as they were
 */
#ifndef KW_COMPILER_GRAPH_LOOPS_REGION_H
#define KW_COMPILER_GRAPH_LOOPS_REGION_H

#include "compiler/graph/nest.h"
#include "compiler/ir/map.h"
#include "compiler/unit.h"

#define KW_COUNTED_LOOPS "affine.for affine.parallel scf.for scf.parallel scf.forall"

/* Marks an `scf.for` whose rounds the source declares to be independent. */
#define KW_INDEPENDENT "kw.independent"

enum { KW_MAX_ARRAYS = 48, KW_DYNAMIC_TRIPS = 256 };

typedef struct kw_loop_region {
    kw_unit *unit;
    MlirSymbolTable symbols;
    kw_op_list sources;
    MlirOperation function; /* its body is values that no loop changes, and then the loops */
    kw_value_list imports;  /* what its arguments are in the source */
} kw_loop_region;

/* Whether a loop may run for long enough to repay the analysis. */
bool kw_is_hot_loop(MlirOperation loop, int64_t dynamic_size);

/* KW_DYNAMIC_TRIPS; or less if no caller gives the module a size, and all its own are small. */
int64_t kw_guess_dynamic_size(const kw_unit *unit);

/* The first operation in a loop that a region cannot hold, or null. */
MlirOperation kw_find_foreign_op(MlirSymbolTable symbols, MlirOperation loop);

/* About how many instructions an operation of `arith` or `math` takes; 0 for any other. */
int kw_op_cost(MlirOperation op);

/* Whether `op` only computes a value, and cannot fail. */
bool kw_is_speculable(MlirOperation op);

/* Copies the sources into the function, which is empty. */
void kw_fill_region(kw_loop_region *region);

/* Calls the function, and moves the sources to where it has returned false, if it can. */
void kw_enter_region(const kw_loop_region *region);

/* normalize.c: leaves `scf.for`, `scf.if` and `scf.while` as the function's only control flow, and
 * takes invariant values out of its loops. Some of those are loads, which the source might not make
 * and whose indexes are yet to be checked. */
kw_error *kw_normalize_region(const kw_loop_region *region);

/* simplify.c: merges repeated loads, and makes selections of branches that keep the better of two
 * values. True if it changed anything. */
bool kw_merge_accesses(MlirOperation parent);

/* simplify.c: a selection of one of two integers by their order becomes a minimum or maximum. */
void kw_recognize_extremes(MlirOperation function);

/* delinearize.c: gives flat arrays the axes that their subscripts imply. True if there were any. */
bool kw_delinearize(MlirOperation first_loop);

/* variables.c: in a function of the source, makes values of the scalars that loops keep on the
 * stack, and `scf.for` of each `scf.while` that counts. */
void kw_promote_variables(kw_arena *arena, MlirOperation function);

/* variables.c: if a loop only sums, in any order, wraps it in one of a single round that stores the
 * sum, and gives that. A region can hold it, as it has no result. Otherwise null. */
MlirOperation kw_wrap_reduction(const kw_unit *unit, MlirOperation loop);

/* The value's definition is in none of the function's loops. */
static inline bool kw_is_invariant(MlirValue value) {
    MlirOperation op = kw_definer(value);
    return kw_op_is(op.ptr ? mlirOperationGetParentOperation(op) : kw_owner(value), "func.func");
}

/* Whether an operation's `fastmath` has this flag, such as "reassoc". */
bool kw_has_fastmath(MlirOperation op, const char *flag);

/* Whether the terms that this operation joins must keep their order. */
bool kw_keeps_order(const kw_unit *unit, MlirOperation step);

/* Says in the flags of a parallel loop's combiner that its terms need not. */
void kw_allow_any_order(MlirBlock combiner);

/* Moves the arithmetic that gives `value`, in or after `op`, to before it. False if some of that
 * cannot go there. */
bool kw_move_before(MlirValue value, MlirOperation op);

/* Clones `op` at `b`, with the values that `clones` has in place of their keys, and adds its
 * results to those. */
MlirOperation kw_clone_with(kw_builder *b, MlirOperation op, kw_map *clones);

#endif
