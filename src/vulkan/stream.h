/* The device's one queue of commands.
 *
 *     launches ──> a list ──┐
 *                           ├─> recordings ──> a batch ──> the queue
 *     copies ────> a list ──┘
 *
 * A copy goes ahead of the launches that are still in their list, unless one of them uses its
 * buffer. A first call, which sends the weights, thus makes the same lists of launches as later
 * ones, and they find its recordings.
 *
 * A batch is submitted when it is full or someone waits for it. A few take turns, so that the host
 * fills one while the device runs another. A driver's watchdog ends a submission that runs for a
 * second or two, so a list and a batch are also full once their launches are expected to take
 * KW_BATCH_NS. How long the batch then takes corrects their kernels' estimates. */
#ifndef KW_VULKAN_STREAM_H
#define KW_VULKAN_STREAM_H

#include "vulkan/recording.h"

enum {
    KW_BATCH_COUNT = 3,
    KW_BATCH_RECORDINGS = 16,
    KW_BATCH_NS = 250000000,
    KW_BATCH_STAGING = 4 << 20, /* bytes */
};

/* Bytes that the host takes from staging memory once the batch is done. */
typedef struct kw_delivery {
    void *to;
    const void *from;
    size_t size;
} kw_delivery;

/* What a launch took one of its kernel's workgroups to cost. */
typedef struct kw_launch_cost {
    kw_vulkan_kernel *kernel;
    double ns_per_group;
} kw_launch_cost;

typedef struct kw_command_batch {
    VkFence done;
    kw_vulkan_buffer *staging; /* both are made on first use */
    size_t staged_bytes;
    KW_VEC(kw_recorded_list *) recordings;
    KW_VEC(kw_delivery) deliveries;
    KW_VEC(kw_launch_cost) estimates;
    double expected_ns;
    uint64_t submitted_at;
} kw_command_batch;

typedef struct kw_stream {
    VkQueue queue;
    kw_command_list launches, copies;
    kw_command_batch batches[KW_BATCH_COUNT];
    uint64_t filling;  /* batches are numbered from 1 */
    uint64_t finished; /* the last that is known to be done */
    uint64_t finished_at;
} kw_stream;

void kw_stream_open(kw_vulkan_device *device);
void kw_stream_close(kw_vulkan_device *device);

/* The launch has been checked against the kernel. */
kw_error *kw_stream_launch(kw_vulkan_kernel *kernel, const kw_vulkan_launch *launch);

/* Between `data` and the buffer, through staging memory. Bytes for the host arrive by the next
 * kw_stream_finish. */
kw_error *kw_stream_copy(kw_vulkan_buffer *buffer, size_t offset, char *data, size_t size,
                         bool to_device);

/* Submits, waits, and makes the deliveries. */
kw_error *kw_stream_finish(kw_vulkan_device *device);

static inline bool kw_stream_is_done_with(const kw_stream *stream, const kw_vulkan_buffer *buffer) {
    return buffer->last_batch <= stream->finished;
}

#endif
