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
