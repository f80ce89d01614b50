/* Computing a size earlier than the program does, by repeating the arithmetic that gives it. */
#ifndef KW_COMPILER_MEMORY_ARENA_EARLY_H
#define KW_COMPILER_MEMORY_ARENA_EARLY_H

#include "compiler/ir/build.h"
#include "compiler/ir/map.h"

/* Zeroed but for its first two fields, it is ready. */
typedef struct kw_early {
    kw_builder b;        /* where the copies go */
    MlirOperation start; /* values from before this are at hand; if null, only those `given` */
    kw_map given;        /* from a value to what stands for it at `b` */
    kw_map verdicts;
} kw_early;

/* Whether the value follows from those at hand, by operations that cannot fail or touch memory. */
bool kw_early_can_compute(kw_early *early, MlirValue value);
MlirValue kw_early_compute(kw_early *early, MlirValue value);

void kw_early_destroy(kw_early *early);

#endif
