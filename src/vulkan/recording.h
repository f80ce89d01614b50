/* Short lists of commands, and the command buffers that they have been recorded into.
 *
 * A list is plain data that says all that its command buffer would, so a list that comes again is
 * not recorded again. Nothing else decides that, which makes it right whatever the program, its
 * shapes or its threads do. */
#ifndef KW_VULKAN_RECORDING_H
#define KW_VULKAN_RECORDING_H

#include "format/hash.h"
#include "vulkan/pool.h"

enum {
    KW_MAX_BINDINGS = 64, /* of one kernel */
    KW_LIST_COMMANDS = 16,
    KW_LIST_USES = 2 * KW_MAX_BINDINGS,
    KW_MOST_RECORDINGS = 512,
};

/* These two are hashed, so they have no padding. */
typedef struct kw_buffer_use {
    kw_vulkan_buffer *buffer;
    uint32_t size; /* that a kernel sees */
    uint32_t writes;
} kw_buffer_use;

typedef struct kw_device_command {
    kw_vulkan_kernel *kernel;  /* of a launch, which has a use for each binding */
    kw_vulkan_buffer *staging; /* of a copy, which has one use: the other buffer */
    union {
        uint64_t groups[3];
        VkBufferCopy region;
    };
} kw_device_command;

/* All launches, or all copies. */
typedef struct kw_command_list {
    kw_device_command commands[KW_LIST_COMMANDS];
    kw_buffer_use uses[KW_LIST_USES];
    size_t command_count, use_count;
    kw_text constants; /* of each launch in turn, in whole words */
} kw_command_list;

/* Within it, a barrier stands only before a command that conflicts with one since the last. It ends
 * with one, so it may come before anything. */
typedef struct kw_recorded_list {
    kw_key key;
    uint64_t last_taken;
    bool pending, timed, copies;
    size_t barriers;              /* but for the last */
    KW_VEC(const void *) objects; /* the kernels and buffers that it names */
    VkCommandBuffer commands;
    VkDescriptorPool descriptors;
    VkQueryPool timestamps;
} kw_recorded_list;

typedef struct kw_recorded_lists {
    VkCommandPool pool;
    kw_recorded_list items[KW_MOST_RECORDINGS];
    size_t count;
    uint64_t clock;
} kw_recorded_lists;

/* Gives a recording of the list, to be submitted once and then retired. */
VkResult kw_recorded_list_take(kw_vulkan_device *device, const kw_command_list *list,
                               kw_recorded_list **taken);

/* The device has run it. */
VkResult kw_recorded_list_retire(kw_vulkan_device *device, kw_recorded_list *recording);

/* Before a kernel or a buffer is destroyed, since another may get its address. */
void kw_recorded_lists_forget(kw_vulkan_device *device, const void *object);

void kw_recorded_lists_close(kw_vulkan_device *device);

#endif
