/* A region's loops in the polyhedral model.
 *
 *     loops ──read.c──> scopes and references ──statements.c──> statements ──> dependences.c
 *
 * A statement runs once at each point of its scope. It is a store with all that its value is
 * computed from, or several that a value ties together; that may take in whole loops. Any order of
 * those instances that keeps the dependences gives every value the same bits. */
#ifndef KW_COMPILER_GRAPH_LOOPS_MODEL_H
#define KW_COMPILER_GRAPH_LOOPS_MODEL_H

#include "compiler/graph/loops/polyhedra.h"
#include "compiler/graph/loops/region.h"

enum { KW_MAX_DEPTH = 8, KW_MAX_STATEMENTS = 64 };

/* The model holds for calls whose symbols are no further from 0 than this. */
#define KW_LARGEST_SYMBOL (INT64_C(1) << 32)

/* Marks a cast of an integer whose value is known not to have wrapped. */
#define KW_EXACT "kw.exact"

/* A loop with affine bounds. Its counter goes up by 1, whatever its step. */
typedef struct kw_source_loop {
    MlirOperation op;
    isl_id *counter;
    isl_pw_aff *variable; /* in terms of the counters */
    isl_pw_aff *span;     /* from its lower bound to its upper */
    double trips;         /* at most, or a guess if it is not `bounded` */
    bool bounded, independent;
} kw_source_loop;

/* Where a block runs. Under other loops and branches than affine ones, that is at most `points`. */
typedef struct kw_loop_scope {
    int depth;
    const kw_source_loop *loops[KW_MAX_DEPTH];
    isl_set *points;
    double rounds; /* about how often the block runs */
} kw_loop_scope;

typedef struct kw_loop_array {
    kw_memref_view view; /* of an argument, but with the root that it has in the source */
    bool written;
} kw_loop_array;

/* A load or a store. */
typedef struct kw_array_ref {
    MlirOperation op;
    kw_loop_array *array;
    bool writes, linear;
    const kw_loop_scope *scope;
    isl_pw_aff *subscripts[KW_MAX_DIMS]; /* by the view's axes; NULL for any index at all */
    int64_t steps[KW_MAX_DEPTH];         /* if linear: about how many elements each loop moves it */
} kw_array_ref;

typedef struct kw_statement {
    const kw_loop_scope *scope;
    isl_multi_id *counters;
    kw_op_list ops; /* to be cloned, in order */
    KW_VEC(const kw_array_ref *) references;
    const kw_array_ref *store; /* if it is the only one, and no operation has regions */
    bool accumulates;          /* and the statement loads that very element */
    double cost;               /* about how many instructions an instance takes */
    bool has_long_loop;
} kw_statement;

/* Signs that a difference may have, as a set. */
enum { KW_NEGATIVE = 1, KW_ZERO = 2, KW_POSITIVE = 4 };

/* Instances of one statement that must come before instances of another, or of itself. */
typedef struct kw_loop_dependence {
    int from, to;
    const kw_array_ref *source, *sink;
    isl_map *pairs;
    uint8_t signs[KW_MAX_DEPTH]; /* of its distance along each shared loop; 0 until asked for */
} kw_loop_dependence;

typedef struct kw_loop_model {
    const kw_loop_region *region;
    kw_arena *arena;
    isl_ctx *isl;
    kw_map forms, scopes, accesses; /* by value, by block and by operation */
    KW_VEC(kw_loop_array *) arrays;
    KW_VEC(kw_array_ref *) references; /* in the source's order, as the statements are */
    KW_VEC(kw_statement *) statements;
    KW_VEC(kw_loop_dependence) dependences;

    KW_VEC(isl_id *) symbols; /* invariant integers; each has its MlirValue as its user pointer */
    isl_set *invalid;         /* their values for which a check fails, or an index wraps */
    MlirOperation may_fail;   /* a check that cannot be made before the loops, or null */
} kw_loop_model;

/* Reads the region's function, and takes out its checks. NULL, or else why it cannot be reordered.
 */
const char *kw_read_loop_model(const kw_loop_region *region, isl_ctx *isl, kw_loop_model *model);

static inline const kw_loop_scope *kw_scope_of(const kw_loop_model *model, MlirOperation op) {
    return kw_map_get(&model->scopes, mlirOperationGetBlock(op).ptr);
}

/* The elements that a reference may touch while the outermost `depth` loops stand still. */
isl_set *kw_touched_elements(const kw_array_ref *reference, int depth);
bool kw_may_collide(const kw_array_ref *x, const kw_array_ref *y, int depth);
bool kw_same_element(const kw_array_ref *x, const kw_array_ref *y);

/* Whether a store that is after `r`, and before or inside `last`, may change its element. */
bool kw_is_overwritten(const kw_loop_model *model, const kw_array_ref *r, MlirOperation last);

/* Whether two rounds of the loop at `depth` may take a reference to different elements. */
bool kw_moves_along(const kw_array_ref *r, int depth);

/* forms.c: an integer as a formula, with bounds on its value. */
typedef struct kw_affine_form {
    isl_pw_aff *formula;
    double least, most;
} kw_affine_form;

/* NULL for a value that is not affine. Either may add to the model's `invalid`. */
const kw_affine_form *kw_read_form(kw_loop_model *model, MlirValue value);
isl_set *kw_read_condition(kw_loop_model *model, MlirValue value);

/* Makes the model invalid wherever `op` runs outside `condition`. */
void kw_assume(kw_loop_model *model, MlirOperation op, isl_set *condition);

/* accumulators.c: keeps what a loop carries in the element that it ends up in, which frees the loop
 * to move. True if it changed the function, which must then be read again. */
bool kw_store_accumulators(const kw_loop_model *model);

/* The same for a value that is stored and then used in a loop, which loads it instead. */
bool kw_reload_stored(const kw_loop_model *model);

/* Another access to the element that `store` writes. */
MlirValue kw_load_stored(kw_builder b, MlirOperation store);
void kw_store_again(kw_builder b, MlirOperation store, MlirValue value);

/* extremes.c: moves a loop that takes a minimum or maximum ahead of other terms that would hold it
 * back. True as above. */
bool kw_advance_extremes(const kw_loop_model *model);

/* statements.c */
void kw_form_statements(kw_loop_model *model);

/* dependences.c */
void kw_find_dependences(kw_loop_model *model);
int kw_shared_depth(const kw_statement *x, const kw_statement *y);

/* Whether no array that is written overlaps another, or itself. */
kw_predicate kw_build_arrays_apart(const kw_loop_model *model, kw_builder *b);

/* varying.c: adds to a set the values that may differ between rounds in which `value` does. */
void kw_find_varying(MlirValue value, kw_map *varying);

/* Whether such rounds may take different ways through `op`. */
bool kw_diverges(MlirOperation op, const kw_map *varying);

#endif
