/* The math functions that have inline code. On the CPU, each is within 4 ULP for every input. */
#ifndef KW_COMPILER_MATH_FUNCTIONS_H
#define KW_COMPILER_MATH_FUNCTIONS_H

#include "compiler/math/lanes.h"

typedef enum kw_math_quirk {
    KW_MATH_BRANCHES = 1, /* calls libm for rare inputs, so it is no gain on a scalar */
    KW_MATH_NEEDS_FMA = 2,
    KW_MATH_F64_NEEDS_FMA = 4,
    KW_MATH_ALWAYS = 8,       /* MLIR's own lowering is not accurate */
    KW_MATH_DEVICE_ONLY = 16, /* the CPU has an instruction, or calls libm */
} kw_math_quirk;

typedef struct kw_math_function {
    const char *name; /* as in the `math` dialect */
    kw_lanes (*build)(const kw_lane_builder *m, const kw_lanes *operands);
    unsigned quirks;
} kw_math_function;

/* Each ends with a row that has no name. */
extern const kw_math_function kw_exponentials[], kw_trigonometry[], kw_exact_functions[];

/* NULL if there is none. A device has more, and none of the other quirks matters there. */
const kw_math_function *kw_find_math_function(kw_span name);
const kw_math_function *kw_find_device_math_function(kw_span name);

#endif
