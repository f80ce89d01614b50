/* What code that was compiled for a Vulkan device calls.
 *
 * The host code keeps its arrays in host memory, and says when it allocates, touches and frees each
 * one. The runtime keeps mirrors of them on the device (mirror.h), and copies only when one side
 * needs what the other has changed. An array is given as the `size` bytes at `data` that its
 * elements lie in. A failure ends the call through kw_rt_fail. */
#ifndef KW_VULKAN_ABI_H
#define KW_VULKAN_ABI_H

#include <kernwright/api.h>

typedef struct kw_vk_program kw_vk_program;

/* A variable of the object's own, zeroed at first. */
typedef struct kw_vk_slot {
    kw_vk_program *_Atomic program;
    bool no_cache;
} kw_vk_slot;

/* From the object's constructor and destructor. */
KW_API void kw_vk_load(kw_vk_slot *slot);
KW_API void kw_vk_unload(kw_vk_slot *slot);

/* Each entry does all its work between these two. `offload` is the object's encoded kw_offload. */
KW_API void kw_vk_enter(kw_vk_slot *slot, const char *offload, size_t size);
KW_API void kw_vk_leave(void);

typedef enum kw_vk_event {
    KW_VK_ALLOCATED, /* it holds nothing yet, and nothing needs it after the call */
    KW_VK_CONSTANT,  /* it stays as it is until the object is unloaded */
    KW_VK_READ,      /* by the host, next */
    KW_VK_WRITTEN,
    KW_VK_EXPOSED,  /* the host may read or write it at any time, with no event */
    KW_VK_RETURNED, /* by the entry */
    KW_VK_FREED,
} kw_vk_event;

/* Synchronizes an array with the host. Stored objects import it by this name. */
KW_API void kw_vk_announce(kw_vk_event event, char *data, size_t size);

/* Whether the device is a CPU, which a few workgroups keep busy. */
KW_API bool kw_vk_is_software(void);

/* Whether it has cooperative matrices of a kw_matrix_type that kernels can use. */
KW_API bool kw_vk_has_matrices(size_t type);

/* A dynamic size or stride, in elements, on which the next launch's KW_ALIGNED depends. */
KW_API void kw_vk_note_stride(size_t elements);

/* Waits for the launches so far. */
KW_API void kw_vk_wait(void);

/* The next launch's threads would run on after an earlier launch had failed a check. */
KW_API void kw_vk_ignore_failures(void);

/* A launch is its arrays and its scalars in order, and then the launch itself. `first` is the
 * element whose indexes are all zero, of `count`. A scalar is `bytes` wide, and an index has 0
 * there. */
KW_API void kw_vk_bind(char *data, size_t size, const char *first, size_t count,
                       size_t element_size);
KW_API void kw_vk_push(int64_t bits, size_t bytes);
KW_API void kw_vk_launch(size_t kernel, uint64_t groups_x, uint64_t groups_y, uint64_t groups_z,
                         uint64_t threads_x, uint64_t threads_y, uint64_t threads_z);

#endif
