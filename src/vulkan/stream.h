/* The device's one queue of commands. They are recorded into a batch, which is submitted when it is
 * full or someone waits for it. A few batches take turns, so that the host fills one while the
 * device runs another.
 *
 * A driver's watchdog ends a submission that runs for a second or two, so a batch is also full once
 * its launches are expected to take KW_BATCH_NS. How long it then takes corrects their kernels'
 * estimates.
 *
 * Barriers divide the commands into epochs. Each buffer remembers the last epochs that read and
 * wrote it, and a command that conflicts with another of the current epoch starts a new one. */
#ifndef KW_VULKAN_STREAM_H
#define KW_VULKAN_STREAM_H

#include "base/vec.h"
#include "vulkan/pool.h"

enum {
    KW_BATCH_COUNT = 3,
    KW_BATCH_COMMANDS = 256,
    KW_BATCH_NS = 250000000,
    KW_BATCH_STAGING = 4 << 20, /* bytes */
    KW_MAX_BINDINGS = 64,       /* of one kernel */
};

typedef enum kw_activity { KW_IDLE, KW_COPYING, KW_COMPUTING } kw_activity;

/* Bytes that the host takes from staging memory once the batch is done. */
typedef struct kw_delivery {
    void *to;
    const void *from;
    size_t size;
} kw_delivery;

/* What a launch took one of its kernel's workgroups to cost, and where the kernel keeps that. */
typedef struct kw_launch_cost {
    double ns_per_group, *kept;
} kw_launch_cost;

typedef struct kw_command_batch {
    VkCommandPool command_pool;
    VkCommandBuffer commands;
    VkDescriptorPool descriptors;
    VkFence done;
    VkQueryPool timestamps;
    kw_vulkan_buffer *staging; /* made on first use */

    size_t command_count, binding_count, staged_bytes;
    VkPipeline bound;
    KW_VEC(kw_delivery) deliveries;
    KW_VEC(kw_launch_cost) estimates;
    double expected_ns;
    uint64_t submitted_at;
    bool timed;
    KW_VEC(kw_activity) activities; /* what began at each timestamp */
} kw_command_batch;

typedef struct kw_stream {
    VkQueue queue;
    kw_command_batch batches[KW_BATCH_COUNT];
    uint64_t recording; /* batches are numbered from 1 */
    uint64_t finished;  /* the last that is known to be done */
    uint64_t finished_at;
    uint64_t epoch;
} kw_stream;

typedef struct kw_buffer_use {
    kw_vulkan_buffer *buffer;
    bool writes;
} kw_buffer_use;

typedef struct kw_command_needs {
    kw_activity activity;
    const kw_buffer_use *uses;
    size_t use_count;
    size_t staged_bytes; /* at most KW_BATCH_STAGING */
    double groups;
    double *ns_per_group; /* of a launch's kernel; 0 there until it has run */
} kw_command_needs;

kw_error *kw_stream_open(kw_vulkan_device *device);
void kw_stream_close(kw_vulkan_device *device);

/* Gives the batch in which to record one command, after whatever must come before it. The staging
 * memory that it asked for is the last of the batch's `staged_bytes`. */
kw_error *kw_stream_prepare(kw_vulkan_device *device, const kw_command_needs *needs,
                            kw_command_batch **prepared);

/* Submits, waits, and makes the deliveries. */
kw_error *kw_stream_finish(kw_vulkan_device *device);

static inline bool kw_stream_is_done_with(const kw_stream *stream, const kw_vulkan_buffer *buffer) {
    return buffer->last_batch <= stream->finished;
}

#endif
