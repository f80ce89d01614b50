/* Writes a region's function from its plan (plan/loops/plan.h): loops as `scf`, and boxes as linalg
 * for the steps that follow. */
#ifndef KW_COMPILER_CPU_LOOPS_EMIT_H
#define KW_COMPILER_CPU_LOOPS_EMIT_H

#include "compiler/plan/loops/plan.h"

typedef struct kw_region_emitter {
    const kw_loop_model *model;
    const kw_machine *machine;
    kw_builder *b;
    kw_map variables;   /* from an isl_id to its kw_index, an i64 */
    kw_map layouts;     /* from an array's memref to its kw_layout */
    kw_op_list carried; /* operations with regions that statements have brought along unchanged */
} kw_region_emitter;

/* Replaces the function's loops. Gives those of the source that it still holds. */
kw_op_list kw_emit_region(const kw_region_plan *plan);

/* From each loop variable of the source to its value, once the scope's counters are bound. */
kw_map kw_emit_source_variables(const kw_region_emitter *e, const kw_loop_scope *scope);

/* formulas.c: these are i64s, and i1s. */
void kw_bind_variable(kw_region_emitter *e, isl_id *variable, kw_index value);
kw_index kw_emit_formula(const kw_region_emitter *e, isl_pw_aff *formula);
kw_predicate kw_emit_membership(const kw_region_emitter *e, isl_set *set);

/* The first index within the bounds, and how many there are; that is below 1 if there are none. */
kw_index kw_emit_first(const kw_region_emitter *e, const kw_bounds *bounds);
kw_index kw_emit_count(const kw_region_emitter *e, const kw_bounds *bounds);

/* An integer of any type as one of another, by its sign. */
MlirValue kw_cast_integer(kw_builder *b, MlirValue value, MlirType type);

/* box.c */
void kw_emit_box(kw_region_emitter *e, const kw_loop_plan *box);

/* lockstep.c: runs a block for `count` values of its argument, an i64, from `first` on. The
 * first `head` of those share a vector with no others. */
void kw_emit_lockstep(const kw_region_emitter *e, const kw_loop_plan *loop, MlirBlock body,
                      kw_index first, kw_index count, kw_index head);

/* streams.c: marks the source's operations, for their clones to tell the lockstep emitter. */
void kw_mark_streams(const kw_streams *streams, bool marked);

/* shifts.c: the same for one clone. */
void kw_mark_shifted(MlirOperation clone, const kw_shifted_load *load);

#endif
