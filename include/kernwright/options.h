/* What to compile, and how. */
#ifndef KERNWRIGHT_OPTIONS_H
#define KERNWRIGHT_OPTIONS_H

#include <kernwright/api.h>

/* MLIR text or bytecode, or LLVM IR text or bitcode. The content decides which. */
typedef struct kw_source {
    const char *name; /* the path that messages and debuggers show; may be NULL */
    kw_span bytes;
} kw_source;

typedef struct kw_names {
    const char *const *items;
    size_t count;
} kw_names;

typedef enum kw_level {
    KW_LEVEL_DEFAULT, /* -O3 */
    KW_O0,
    KW_O1,
    KW_O2,
    KW_O3,
    KW_OS,
    KW_OZ,
    KW_LEVEL_COUNT
} kw_level;

/* When zeroed: every public function, at -O3, for this CPU. */
typedef struct kw_compile_options {
    kw_names entries; /* compile only these functions and what they reach */
    bool main_only;   /* with no `entries`: only `main`, or else the one public function */
    kw_level level;
    const char *passes;    /* MLIR passes to run first, or after "STAGE:"; `;` parts them */
    const char *target;    /* "llvm -mtriple=... -mcpu=... -mattr=...", JSON, or "native" */
    const char *device;    /* "cpu", "vulkan" or "vulkan:N" */
    kw_names llvm_options; /* LLVM's global options, for this compile only: "-unroll-count=4" */
    bool check;            /* add the checks that cost more, such as for freed memory */
    bool fast_math;        /* let floating point assume finite values and reorder freely */
    bool plain_loops;      /* lower linalg to its plain loops, with no schedule */
    bool unchecked;        /* leave out the checks of bounds */
    const char *precision; /* "bf16" lets products round their f32 inputs; NULL or "f32" not */
} kw_compile_options;

#endif
