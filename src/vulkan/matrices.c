#include "vulkan/matrices.h"

#include "base/memory.h"

enum {
    TYPE_OF_FEATURES = 1000506000,
    TYPE_OF_PRODUCT = 1000506001,
    TYPE_OF_BFLOAT16 = 1000141000,
    SUBGROUP_SCOPE = 3,
};

enum { FLOAT16 = 0, FLOAT32 = 1, BFLOAT16 = 1000141000 }; /* VkComponentTypeKHR */

/* VkCooperativeMatrixPropertiesKHR: result = a b + c. */
typedef struct product {
    VkStructureType type;
    void *next;
    uint32_t m, n, k;
    uint32_t a, b, c, result;
    VkBool32 saturates;
    uint32_t scope;
} product;

typedef VkResult(VKAPI_PTR *product_lister)(VkPhysicalDevice, uint32_t *, product *);

void *kw_matrices_chain(const kw_driver *vk, VkPhysicalDevice device, kw_matrix_support *support) {
    support->features.type = (VkStructureType)TYPE_OF_FEATURES;
    support->bfloat16.type = (VkStructureType)TYPE_OF_BFLOAT16;
    const struct {
        const char *name;
        void *features, **next;
    } wanted[] = {{"VK_KHR_cooperative_matrix", &support->features, &support->features.next},
                  {"VK_KHR_shader_bfloat16", &support->bfloat16, &support->bfloat16.next}};

    uint32_t count = 0;
    vk->EnumerateDeviceExtensionProperties(device, NULL, &count, NULL);
    VkExtensionProperties *offered = kw_alloc(count, sizeof *offered);
    vk->EnumerateDeviceExtensionProperties(device, NULL, &count, offered);
    void *chain = NULL;
    for (size_t i = 0; i < KW_COUNT(wanted); i++) {
        uint32_t at = 0;
        while (at < count && strcmp(offered[at].extensionName, wanted[i].name) != 0)
            at++;
        if (at == count)
            continue;
        support->extensions[support->extension_count++] = wanted[i].name;
        *wanted[i].next = chain;
        chain = wanted[i].features;
    }
    free(offered);
    return chain;
}

static bool is_side(uint32_t side, uint32_t longest) {
    return side >= KW_SHORTEST_MATRIX_SIDE && side <= longest && (side & (side - 1)) == 0;
}

static bool suits_kernels(const product *p, uint32_t element, uint32_t subgroup_size) {
    uint32_t sums = p->m * p->n / subgroup_size;
    return p->a == element && p->b == element && p->c == FLOAT32 && p->result == FLOAT32 &&
           !p->saturates && p->scope == SUBGROUP_SCOPE && is_side(p->m, KW_LONGEST_MATRIX_SIDE) &&
           is_side(p->n, KW_LONGEST_MATRIX_SIDE) && is_side(p->k, KW_MATRIX_SLAB) &&
           sums >= KW_FEWEST_MATRIX_SUMS && sums <= KW_MOST_MATRIX_SUMS;
}

/* The largest takes the fewest loads. */
static void choose_shape(const product *products, uint32_t count, uint32_t element,
                         uint32_t subgroup_size, uint32_t shape[3]) {
    for (const product *p = products; p < products + count; p++)
        if (suits_kernels(p, element, subgroup_size) &&
            p->m * p->n * p->k > shape[0] * shape[1] * shape[2])
            memcpy(shape, (uint32_t[]){p->m, p->n, p->k}, 3 * sizeof *shape);
}

void kw_matrices_choose(const kw_driver *vk, VkPhysicalDevice device, uint32_t subgroup_size,
                        kw_matrix_support *support) {
    product_lister list = (product_lister)vk->list_matrix_products;
    uint32_t count = 0;
    if (!support->features.matrices || !list || list(device, &count, NULL) != VK_SUCCESS)
        return;
    product *products = kw_alloc(count, sizeof *products);
    for (uint32_t i = 0; i < count; i++)
        products[i].type = (VkStructureType)TYPE_OF_PRODUCT;
    list(device, &count, products);
    choose_shape(products, count, FLOAT16, subgroup_size, support->shapes[KW_MATRIX_F16]);
    if (support->bfloat16.numbers && support->bfloat16.matrices)
        choose_shape(products, count, BFLOAT16, subgroup_size, support->shapes[KW_MATRIX_BF16]);
    free(products);
}
