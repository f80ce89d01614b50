/* The kernels that a compiled object sends to a Vulkan device. The compiler embeds this in the
 * object, and the object hands it to the runtime (vulkan/abi.h).
 *
 * A kernel's bindings are its arrays, each as a flat run of elements; then, if it has requirements,
 * a kw_device_failure; then, if they are too many for push constants, its words. The words are
 * where in its binding each array starts, and then its scalars. */
#ifndef KW_FORMAT_OFFLOAD_H
#define KW_FORMAT_OFFLOAD_H

#include "format/wire.h"
#include "runtime/abi.h"

enum {
    KW_OFFLOAD_VERSION = 2,
    KW_PUSHED_WORDS = 32, /* the least that any device allows */
    KW_MOST_THREADS_ALONG_AXIS =
        INT32_MAX - UINT16_MAX, /* of a launch, so that 32 bits number them */
};

enum { KW_QUAD = 4 }; /* neighbouring elements, which one instruction can load or store */

typedef enum kw_matrix_type { KW_MATRIX_F16, KW_MATRIX_BF16, KW_MATRIX_TYPES } kw_matrix_type;

/* The ids of a kernel's specialization constants, which are integers of 32 bits. */
typedef enum kw_specialization {
    /* 1 if every array starts at a multiple of KW_QUAD elements in its binding, and all that
     * kw_vk_note_stride was told for the launch is such a multiple too; else 0. */
    KW_ALIGNED,
    /* The threads that can shuffle values among them. Where that is 1, a kernel that has this
     * constant runs none of its shuffles. */
    KW_SUBGROUP_SIZE,
    /* From here on: M, N and K of the cooperative matrices of each kw_matrix_type. */
    KW_MATRIX_SHAPES,
    KW_SPECIALIZATIONS = KW_MATRIX_SHAPES + 3 * KW_MATRIX_TYPES,
} kw_specialization;

/* What kernels with cooperative matrices need of a device. Sides are powers of two. */
enum {
    KW_SHORTEST_MATRIX_SIDE = 8, /* and the smallest subgroup */
    KW_LONGEST_MATRIX_SIDE = 16, /* of M and N */
    KW_MATRIX_SLAB = 32,         /* of K */
    KW_FEWEST_MATRIX_SUMS = 2,   /* M x N, for each thread of a subgroup */
    KW_MOST_MATRIX_SUMS = 8,
    KW_MATRIX_THREADS = 256,      /* in a workgroup, at most */
    KW_MATRIX_MEMORY = 32 * 1024, /* bytes of workgroup memory */
};

typedef struct kw_offload_kernel {
    kw_location location;
    kw_span spirv;
    bool checked;    /* it has requirements */
    bool loops_long; /* it has one more: that the device has not cut its loops short */
    bool disjoint;   /* it is right only if the arrays that it writes overlap no others */
} kw_offload_kernel;

/* The first thread whose requirement fails claims this and fills it. */
typedef struct kw_device_failure {
    uint32_t claimed, site;
    int32_t a, b;
    uint32_t two;               /* which no compiler can know to be 2 */
    int32_t a_excess, b_excess; /* to be added to `a` and `b`, in units of 2^32 */
} kw_device_failure;

typedef struct kw_offload {
    const char *device;
    struct {
        const kw_offload_kernel *items;
        size_t count;
    } kernels;
    struct {
        const kw_rt_site *items;
        size_t count;
    } sites;
} kw_offload;

void kw_offload_encode(const kw_offload *offload, kw_text *out);

/* The result points into `bytes` and `arena`. False if it is damaged or of another version. */
bool kw_offload_decode(kw_span bytes, kw_arena *arena, kw_offload *offload);

#endif
