/* The two functions that hold a parallel loop's code, and the ways by which values reach them.
 *
 * The source calls a launcher with memrefs, so that buffers' lifetimes stay plain to see. That
 * works out the tiles and hands the pool a task (runtime/parallel/threads.h), which finds its
 * arguments in a block on the launcher's stack. */
#ifndef KW_COMPILER_CPU_LAUNCH_OUTLINE_H
#define KW_COMPILER_CPU_LAUNCH_OUTLINE_H

#include "compiler/cpu/launch/functions.h"
#include "compiler/ir/index.h"

typedef struct kw_task_argument {
    MlirValue given, received; /* in the launcher, and in the task */
    MlirType stored;
    size_t slot; /* the first of its words in the block */
} kw_task_argument;

typedef struct kw_outline {
    kw_builder *site;            /* in the source */
    kw_builder launcher, task;   /* each at the end of its function */
    kw_index begin, end, worker; /* the task's own parameters */

    MlirOperation launcher_op, task_op;
    kw_value_list imports;
    KW_VEC(kw_task_argument) arguments;
    size_t slot_count;
} kw_outline;

kw_outline kw_outline_begin(MlirSymbolTable symbols, kw_builder *site);

/* A value of the source as the launcher has it, and one of the launcher as the task has it. The
 * task must not yet have opened a loop. */
MlirValue kw_to_launcher(kw_outline *outline, MlirValue value);
MlirValue kw_to_task(kw_outline *outline, MlirValue value);
kw_index kw_index_to_launcher(kw_outline *outline, kw_index number);
kw_index kw_index_to_task(kw_outline *outline, kw_index number);

/* Whether kw_to_task takes values of this type. */
bool kw_can_reach_task(MlirType type);

/* Uninitialized memory on the stack, aligned to a cache line. */
MlirValue kw_stack_space(kw_builder *b, int64_t bytes);

/* Ends the task, and has the launcher run it on `tiles`. */
void kw_outline_launch(kw_outline *outline, kw_index tiles, kw_index workers);

/* Ends the launcher, and calls it at the site. */
void kw_outline_end(kw_outline *outline);

#endif
