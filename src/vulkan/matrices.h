/* Cooperative matrices, which a subgroup holds and multiplies together: a GPU's tensor cores.
 *
 * VK_KHR_cooperative_matrix and VK_KHR_shader_bfloat16 are newer than Debian 12's headers, so what
 * is needed of them is declared here. */
#ifndef KW_VULKAN_MATRICES_H
#define KW_VULKAN_MATRICES_H

#include "format/offload.h"
#include "vulkan/driver.h"

enum {
    KW_SPV_CAPABILITY_BFLOAT16 = 5116,
    KW_SPV_CAPABILITY_BFLOAT16_DOT = 5117,
    KW_SPV_CAPABILITY_BFLOAT16_MATRIX = 5118,
    KW_SPV_CAPABILITY_MATRIX = 6022,
    KW_SPV_OP_MATRIX_LOAD = 4457,
    KW_SPV_OP_MATRIX_STORE = 4458,
};

typedef struct kw_matrix_support {
    const char *extensions[2]; /* those of the two that the device has */
    uint32_t extension_count;
    struct {
        VkStructureType type;
        void *next;
        VkBool32 matrices, robust_access;
    } features;
    struct {
        VkStructureType type;
        void *next;
        VkBool32 numbers, dot_products, matrices;
    } bfloat16;
    uint32_t shapes[KW_MATRIX_TYPES][3]; /* M, N and K for the compiler's kernels, or zeros */
} kw_matrix_support;

/* Gives the chain of features to ask the device about, and later to enable. */
void *kw_matrices_chain(const kw_driver *vk, VkPhysicalDevice device, kw_matrix_support *support);

/* Once the features are known: sets `shapes`, for subgroups of this size. */
void kw_matrices_choose(const kw_driver *vk, VkPhysicalDevice device, uint32_t subgroup_size,
                        kw_matrix_support *support);

#endif
