#include "vulkan/driver.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static PFN_vkGetInstanceProcAddr find_function;
static bool forked;
static _Atomic bool exiting;

static void note_fork(void) {
    forked = true;
}

static void note_exit(void) {
    exiting = true;
}

static void open_loader(void) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!loader)
        return;
    find_function = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
    pthread_atfork(NULL, NULL, note_fork);
}

kw_error *kw_driver_check_process(void) {
    if (exiting)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "Vulkan cannot be used once the process has begun to exit");
    if (!forked)
        return NULL;
    return kw_error_create(KW_ERROR_UNSUPPORTED, "Vulkan cannot be used after fork() in a process "
                                                 "whose parent has used it; spawn a new one");
}

kw_error *kw_driver_open(kw_driver *vk) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_loader);
    KW_TRY(kw_driver_check_process());
    if (!find_function)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "cannot load libvulkan.so.1; on Debian, install libvulkan1 and your "
                               "GPU's driver or mesa-vulkan-drivers");

    const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .pEngineName = "Kernwright",
                                           .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    PFN_vkCreateInstance create = (PFN_vkCreateInstance)find_function(NULL, "vkCreateInstance");
    VkResult result = create(&info, NULL, &vk->instance);
    KW_TRY(kw_driver_check(KW_NULL_UNLESS(result, &vk->instance), "start Vulkan"));
#define FIND(name) vk->name = (PFN_vk##name)find_function(vk->instance, "vk" #name);
    KW_INSTANCE_FUNCTIONS(FIND)
#undef FIND
    vk->list_matrix_products =
        find_function(vk->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    return NULL;
}

void kw_driver_bind(kw_driver *vk, VkDevice device) {
#define FIND(name) vk->name = (PFN_vk##name)vk->GetDeviceProcAddr(device, "vk" #name);
    KW_DEVICE_FUNCTIONS(FIND)
#undef FIND
    /* Handlers run last to first, so this comes before the driver's own, and before destructors. */
    atexit(note_exit);
}

void kw_driver_close(kw_driver *vk) {
    if (vk->instance)
        vk->DestroyInstance(vk->instance, NULL);
}

VkResult kw_driver_null_unless(VkResult result, void *handle, size_t size) {
    if (result < VK_SUCCESS)
        memset(handle, 0, size);
    return result;
}

static const struct {
    VkResult result;
    kw_error_kind kind;
    const char *cause;
} failures[] = {
    {VK_ERROR_INCOMPATIBLE_DRIVER, KW_ERROR_UNSUPPORTED,
     "no driver was found; install your GPU's, or on Debian mesa-vulkan-drivers, which also has "
     "a software device"},
    {VK_ERROR_INITIALIZATION_FAILED, KW_ERROR_UNSUPPORTED,
     "the driver failed to start, or found no GPU of its own"},
    {VK_ERROR_LAYER_NOT_PRESENT, KW_ERROR_UNSUPPORTED,
     "a layer named in VK_INSTANCE_LAYERS is not installed"},
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, KW_ERROR_LIMIT, "the device is out of memory"},
    {VK_ERROR_OUT_OF_HOST_MEMORY, KW_ERROR_LIMIT, "the host is out of memory"},
    {VK_ERROR_TOO_MANY_OBJECTS, KW_ERROR_LIMIT, "the driver allows no more allocations"},
    {VK_ERROR_DEVICE_LOST, KW_ERROR_FAULT,
     "the device was lost, as when a kernel runs too long or out of bounds; it stays so until it "
     "is opened again"},
};

kw_error *kw_driver_check(VkResult result, const char *action) {
    if (result >= VK_SUCCESS)
        return NULL;
    for (size_t i = 0; i < KW_COUNT(failures); i++)
        if (failures[i].result == result)
            return kw_error_create(failures[i].kind, "cannot %s: %s", action, failures[i].cause);
    return kw_error_create(KW_ERROR_SYSTEM, "cannot %s: the driver gave VkResult %d", action,
                           result);
}
