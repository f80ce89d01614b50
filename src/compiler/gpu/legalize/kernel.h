/* One kernel on its way to SPIR-V. MLIR's conversion takes only static arrays, has no scalar
 * arguments, and is wrong in silence about bf16 and sizes of workgroups, so these steps first
 * rewrite a kernel into what it gets right. */
#ifndef KW_COMPILER_GPU_LEGALIZE_KERNEL_H
#define KW_COMPILER_GPU_LEGALIZE_KERNEL_H

#include "compiler/gpu/grid.h"
#include "compiler/ir/map.h"
#include "format/offload.h"

/* A memref, as a place in a flat array. */
typedef struct kw_placement {
    MlirValue flat;  /* a one-dimensional memref in one of SPIR-V's storage classes */
    MlirValue first; /* the index in it of the element whose own indexes are all zero */
    MlirValue last;  /* an index up to which `flat` surely has elements */
    MlirValue extents[2 * KW_MAX_RANK + 1]; /* as in kw_extents */
} kw_placement;

/* Who wrote a kernel, as gpu.h tells. */
typedef enum kw_kernel_origin { KW_FROM_SOURCE, KW_FROM_NESTS, KW_FROM_LOOPS } kw_kernel_origin;

typedef struct kw_gpu_kernel {
    kw_unit *unit;
    int64_t threads[3]; /* 0 for all three when only the launch knows them */
    kw_offload_kernel *result;

    MlirOperation module; /* a `builtin.module` of its own, around a `gpu.module` */
    MlirOperation function;
    kw_kernel_origin origin;
    bool wide_indexes;   /* of 64 bits */
    kw_map placements;   /* of memref values */
    kw_map written;      /* the flat arrays that it writes */
    kw_map quad_arrays;  /* for a flat array, the argument that sees its binding as quads */
    bool floats_as_bits; /* its arrays of f32 and f64 hold integers, for the sake of atomics */
    MlirValue failure;   /* its kw_device_failure, as words */
    MlirValue stopped;   /* a private word: whether a requirement has failed. See checks.c */
} kw_gpu_kernel;

/* Compiles the `gpu.func`, and leaves it as it is. Afterwards `module` holds the `spirv.module`. */
kw_error *kw_kernel_compile(kw_gpu_kernel *kernel, MlirOperation function);

/* What math.c, rounding.c and subgroups.c replace. */
#define KW_MATH_OPS "math. arith.remf vector.fma"
#define KW_ROUGH_OPS "arith.divf spirv.GL.Sqrt"
#define KW_SUBGROUP_OPS "gpu.shuffle gpu.rotate gpu.subgroup_reduce"

/* MLIR converts only shuffles of the width that it takes for the device's. */
enum { KW_ASSUMED_SUBGROUP_SIZE = 1 };

/* The steps, in order. */
typedef kw_error *kw_kernel_step(kw_gpu_kernel *kernel);

kw_kernel_step kw_kernel_lower_reductions;    /* collectives.c */
kw_kernel_step kw_kernel_lower_subgroups;     /* subgroups.c */
kw_kernel_step kw_kernel_lower_switches;      /* control.c */
kw_kernel_step kw_kernel_add_checks;          /* checks.c */
kw_kernel_step kw_kernel_take_arguments;      /* arguments.c */
kw_kernel_step kw_kernel_lower_checks;        /* checks.c */
kw_kernel_step kw_kernel_flatten;             /* flatten.c */
kw_kernel_step kw_kernel_lower_complex;       /* types.c */
kw_kernel_step kw_kernel_hide_from_driver;    /* arithmetic.c */
kw_kernel_step kw_kernel_expand_math;         /* math.c */
kw_kernel_step kw_kernel_settle_types;        /* types.c */
kw_kernel_step kw_kernel_legalize_arithmetic; /* arithmetic.c */
kw_kernel_step kw_kernel_correct_rounding;    /* rounding.c */
kw_kernel_step kw_kernel_legalize_loops;      /* control.c */
kw_kernel_step kw_kernel_widen_bits;          /* types.c */
kw_kernel_step kw_kernel_convert;             /* convert.c */

/* checks.c: whether the thread has met no failed requirement. The kernel must have `stopped`. */
MlirValue kw_build_running_test(const kw_gpu_kernel *kernel, kw_builder *b);

/* arithmetic.c: a number, in such a way that no driver knows what it is. */
MlirValue kw_build_opaque(kw_builder *b, MlirValue x);

/* arguments.c: `flat`, which is an argument of `element`s, as an array of their quads. */
MlirValue kw_kernel_quad_array(kw_gpu_kernel *kernel, MlirValue flat, MlirType element);

/* declarations.c: acts on the marks of grid.h, once MLIR has converted the kernel. */
void kw_declare_marked(MlirOperation module);

/* declarations.c: makes the sizes of cooperative matrices specialization constants. */
kw_span kw_specialize_matrices(kw_arena *arena, kw_span spirv);

/* flatten.c: the type of a flat array. `count` may be KW_DYNAMIC. */
MlirType kw_flat_type(const kw_gpu_kernel *kernel, MlirType element, int64_t count,
                      const char *storage_class);

/* flatten.c: places a memref in `flat`. Extents that are null are its type's. */
void kw_kernel_place(kw_gpu_kernel *kernel, kw_builder *b, MlirValue memref,
                     kw_placement placement);

/* flatten.c: whether any `memref.atomic_rmw` under `op` is of floats. */
bool kw_has_float_atomics(MlirOperation op);

/* collectives.c: a `memref.atomic_rmw` as a loop of compare-and-swap, on a flat array of integers.
 * Once MLIR has converted the kernel, kw_finish_atomics completes it. */
bool kw_needs_swap_loop(MlirOperation atomic);
MlirValue kw_build_swap_loop(kw_builder *b, MlirOperation op, MlirValue array, MlirValue index);
void kw_finish_atomics(MlirOperation module);

/* types.c: makes an operation compute in f32 or i32 where its types are narrow. */
void kw_widen(MlirOperation op, bool (*is_narrow)(MlirType));

/* "a Vulkan kernel cannot ..." */
kw_error *kw_kernel_refuse(MlirOperation op, const char *format, ...) KW_PRINTF(2, 3);

/* The type as the source would spell it. */
const char *kw_kernel_spell(kw_gpu_kernel *kernel, MlirType type);

/* formula.c: a function of scalars of f32 or f64, by its name in the `math` dialect: "exp". Null if
 * there is no such formula. */
MlirValue kw_build_formula(kw_builder *b, const char *name, kw_values operands);

/* One of SPIR-V's own operations, which no driver may regroup or fuse, even with --fast-math. */
MlirValue kw_build_exact(kw_builder *b, const char *name, kw_values operands);

/* rounding.c: whether the device's multiply-add of this scalar type rounds only once. */
MlirValue kw_build_fusing_test(kw_builder *b, MlirType type);

/* Whether the sign bit of a float is set. */
MlirValue kw_build_sign_test(kw_builder *b, MlirValue x);

#endif
