/* The Vulkan runtime through its C API, on examples/saxpy.comp. Faults that no driver makes on
 * request come from replacing an entry in the device's table of functions. */
#include "../unit/unit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "vulkan/kernel.h"
#include "vulkan/offload/kept.h"
#include "vulkan/offload/specialize.h"

#include <spirv/unified1/spirv.h>

enum { COUNT = 1000, BYTES = COUNT * sizeof(float) };

static kw_text saxpy;

typedef struct bench {
    kw_vulkan_device *device;
    kw_vulkan_kernel *kernel;
    kw_vulkan_buffer *buffers[4];
} bench;

static void fill(kw_vulkan_buffer *buffer, float value) {
    float values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = value;
    assert_ok(kw_vulkan_buffer_write(buffer, 0, values, BYTES));
}

static float last_of(kw_vulkan_buffer *buffer) {
    float value;
    assert_ok(kw_vulkan_buffer_read(buffer, BYTES - sizeof value, &value, sizeof value));
    return value;
}

/* Buffer n holds n + 1. */
static bench set_up(void) {
    bench b;
    assert_ok(kw_vulkan_device_create(NULL, &b.device));
    assert_ok(kw_vulkan_kernel_create(b.device, kw_text_span(&saxpy), NULL, &b.kernel));
    for (size_t i = 0; i < KW_COUNT(b.buffers); i++) {
        assert_ok(kw_vulkan_buffer_create(b.device, BYTES, &b.buffers[i]));
        fill(b.buffers[i], (float)i + 1);
    }
    assert_ok(kw_vulkan_device_finish(b.device));
    return b;
}

static void tear_down(const bench *b) {
    for (size_t i = 0; i < KW_COUNT(b->buffers); i++)
        kw_vulkan_buffer_destroy(b->buffers[i]);
    kw_vulkan_kernel_destroy(b->kernel);
    kw_vulkan_device_destroy(b->device);
}

/* Buffer `y` += `a` times buffer `x`. */
static kw_error *scale_and_add(const bench *b, float a, size_t x, size_t y) {
    const struct {
        float a;
        uint32_t count;
    } constants = {a, COUNT};
    kw_vulkan_buffer *buffers[] = {b->buffers[x], b->buffers[y]};
    return kw_vulkan_kernel_launch(
        b->kernel,
        &(kw_vulkan_launch){{16, 1, 1}, buffers, 2, {(const char *)&constants, sizeof constants}});
}

static kw_error *add(const bench *b, size_t x, size_t y) {
    return scale_and_add(b, 1, x, y);
}

static kw_device_usage usage_of(const bench *b) {
    return kw_vulkan_device_read_usage(b->device);
}

TEST(barriers_stand_only_between_launches_that_conflict) {
    const struct {
        size_t x, y, barriers;
    } steps[] = {{0, 1, 0}, {0, 2, 0}, {1, 3, 1}, {2, 1, 2}, {2, 1, 3}};
    bench b = set_up();
    for (size_t count = 1; count <= KW_COUNT(steps); count++) {
        for (size_t i = 0; i < KW_COUNT(b.buffers); i++)
            fill(b.buffers[i], (float)i + 1);
        b.kernel->ns_per_group = 1;
        kw_device_usage before = usage_of(&b);
        for (size_t i = 0; i < count; i++)
            assert_ok(add(&b, steps[i].x, steps[i].y));
        assert_ok(kw_vulkan_device_finish(b.device));
        assert_int_equal(usage_of(&b).barriers - before.barriers, steps[count - 1].barriers);
        assert_int_equal(usage_of(&b).submits - before.submits, 1);
    }
    assert_float_equal(last_of(b.buffers[1]), 11, 0);
    assert_float_equal(last_of(b.buffers[3]), 7, 0);
    tear_down(&b);
}

/* Gives the count of recordings that it took. */
static uint64_t add_often(const bench *b, size_t x, size_t y, int times) {
    uint64_t before = usage_of(b).recordings;
    b->kernel->ns_per_group = 1;
    while (times--)
        assert_ok(add(b, x, y));
    assert_ok(kw_vulkan_device_finish(b->device));
    return usage_of(b).recordings - before;
}

TEST(the_same_launches_are_recorded_once) {
    bench b = set_up();
    assert_int_equal(add_often(&b, 0, 1, 40), 3);
    assert_int_equal(add_often(&b, 2, 1, 1), 1);
    fill(b.buffers[0], 10);
    assert_int_equal(add_often(&b, 0, 1, 40), 0);
    assert_int_equal(add_often(&b, 2, 1, 1), 0);
    assert_float_equal(last_of(b.buffers[1]), 2 + 40 + 3 + 400 + 3, 0);
    tear_down(&b);
}

TEST(a_recording_goes_with_its_kernel_or_buffer) {
    bench b = set_up();
    add_often(&b, 0, 1, 1);
    kw_vulkan_kernel_destroy(b.kernel);
    assert_ok(kw_vulkan_kernel_create(b.device, kw_text_span(&saxpy), NULL, &b.kernel));
    assert_int_equal(add_often(&b, 0, 1, 1), 1);
    b.device->adapter.info.memory = 0;
    kw_vulkan_buffer_destroy(b.buffers[0]);
    assert_ok(kw_vulkan_buffer_create(b.device, BYTES, &b.buffers[0]));
    fill(b.buffers[0], 10);
    assert_int_equal(add_often(&b, 0, 1, 1), 1);
    assert_float_equal(last_of(b.buffers[1]), 14, 0);
    tear_down(&b);
}

TEST(the_oldest_recording_makes_room) {
    bench b = set_up();
    enum { ROUNDS = KW_MOST_RECORDINGS + 9 };
    for (int i = 1; i <= ROUNDS; i++) {
        assert_ok(scale_and_add(&b, (float)i, 0, 1));
        assert_ok(kw_vulkan_device_finish(b.device));
        assert_int_equal(add_often(&b, 2, 3, 1), i == 1);
    }
    assert_float_equal(last_of(b.buffers[1]), 2 + ROUNDS * (ROUNDS + 1) / 2., 0);
    tear_down(&b);
}

TEST(slow_launches_do_not_share_a_batch) {
    bench b = set_up();
    b.kernel->ns_per_group = KW_BATCH_NS;
    uint64_t before = usage_of(&b).submits;
    for (int i = 0; i < 3; i++)
        assert_ok(add(&b, 0, 1));
    assert_float_equal(last_of(b.buffers[1]), 5, 0);
    assert_int_equal(usage_of(&b).submits - before, 3);
    assert_true(b.kernel->ns_per_group != KW_BATCH_NS);
    tear_down(&b);
}

static int flushes, invalidations;

static VkResult flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
    (void)device, (void)ranges;
    flushes += (int)count;
    return VK_SUCCESS;
}

static VkResult invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange *ranges) {
    (void)device, (void)ranges;
    invalidations += (int)count;
    return VK_SUCCESS;
}

TEST(cached_memory_that_is_not_coherent_is_flushed_and_invalidated) {
    kw_vulkan_device *device;
    assert_ok(kw_vulkan_device_create(NULL, &device));
    for (size_t i = 0; i < device->adapter.memory.memoryTypeCount; i++) {
        VkMemoryPropertyFlags *flags = &device->adapter.memory.memoryTypes[i].propertyFlags;
        if (*flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
            *flags &= ~VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    }
    device->vk.FlushMappedMemoryRanges = flush;
    device->vk.InvalidateMappedMemoryRanges = invalidate;
    kw_vulkan_buffer *buffer;
    assert_ok(kw_vulkan_buffer_create(device, BYTES, &buffer));
    fill(buffer, 3);
    assert_float_equal(last_of(buffer), 3, 0);
    assert_true(flushes == 1 && invalidations == 1);
    kw_vulkan_buffer_destroy(buffer);
    kw_vulkan_device_destroy(device);
}

TEST(writes_take_effect_in_order_across_many_batches) {
    bench b = set_up();
    kw_vulkan_device_take_times(b.device, true);
    for (int i = 1; i <= 600; i++) {
        fill(b.buffers[0], (float)i);
        assert_ok(add(&b, 0, 1));
    }
    assert_float_equal(last_of(b.buffers[1]), 2 + 600 * 601 / 2., 0);
    assert_true(usage_of(&b).device_seconds > 0);
    tear_down(&b);
}

TEST(a_copy_larger_than_the_staging_memory) {
    setenv("KERNWRIGHT_VULKAN_STAGED", "1", true);
    bench b = set_up();
    size_t size = (KW_BATCH_COUNT + 1) * (size_t)KW_BATCH_STAGING + 13;
    unsigned char *sent = kw_alloc(size, 1), *received = kw_alloc(size, 1);
    for (size_t i = 0; i < size; i++)
        sent[i] = i % 251;
    kw_vulkan_buffer *buffer;
    assert_ok(kw_vulkan_buffer_create(b.device, size + 3, &buffer));
    assert_null(buffer->mapped);
    assert_ok(kw_vulkan_buffer_write(buffer, 3, sent, size));
    assert_ok(kw_vulkan_buffer_read(buffer, 3, received, size));
    assert_int_equal(memcmp(sent, received, size), 0);
    assert_error(kw_vulkan_buffer_read(buffer, 4, received, size), KW_ERROR_ARGUMENT, "do not fit");
    kw_vulkan_buffer_destroy(buffer);
    free(sent);
    free(received);
    tear_down(&b);
    unsetenv("KERNWRIGHT_VULKAN_STAGED");
}

TEST(a_buffer_is_recycled_while_a_launch_still_reads_it) {
    bench b = set_up();
    assert_ok(add(&b, 0, 1));
    const kw_vulkan_buffer *old = b.buffers[0];
    kw_vulkan_buffer_destroy(b.buffers[0]);
    assert_ok(kw_vulkan_buffer_create(b.device, BYTES, &b.buffers[0]));
    assert_ptr_equal(b.buffers[0], old);
    fill(b.buffers[0], 100);
    assert_float_equal(last_of(b.buffers[1]), 3, 0);
    tear_down(&b);
}

TEST(a_recycled_buffer_is_large_enough_and_wastes_little) {
    bench b = set_up();
    size_t most = b.device->adapter.info.max_array = 4996;
    for (size_t size = 200; size <= most; size++) {
        kw_vulkan_buffer *buffer;
        assert_ok(kw_vulkan_buffer_create(b.device, size, &buffer));
        assert_in_range(buffer->capacity, size, KW_MAX(size + size / 4, 256));
        kw_vulkan_buffer_destroy(buffer);
    }
    assert_in_range(b.device->pool.idle_bytes, most, 8 * most);
    tear_down(&b);
}

TEST(a_launch_must_give_what_the_kernel_takes) {
    bench b = set_up();
    kw_vulkan_launch launch = {{1, 1, 1}, b.buffers, 2, {"1234", 4}};
    assert_error(kw_vulkan_kernel_launch(b.kernel, &launch), KW_ERROR_ARGUMENT,
                 "takes 8 bytes of push constants, but got 4");
    launch = (kw_vulkan_launch){{1, 1, 1}, b.buffers, 1, {"12345678", 8}};
    assert_error(kw_vulkan_kernel_launch(b.kernel, &launch), KW_ERROR_ARGUMENT, "uses binding 1");
    launch.groups[2] = UINT32_MAX;
    assert_error(kw_vulkan_kernel_launch(b.kernel, &launch), KW_ERROR_LIMIT, "workgroups along z");
    kw_vulkan_kernel *other;
    assert_error(kw_vulkan_kernel_create(b.device, kw_text_span(&saxpy), "mian", &other),
                 KW_ERROR_NOT_FOUND, "entry points: main");
    tear_down(&b);
}

TEST(a_missing_capability_is_named) {
    bench b = set_up();
    b.device->adapter.features.features.shaderFloat64 = VK_FALSE;
    uint32_t *words = memcpy(kw_alloc(saxpy.size, 1), saxpy.data, saxpy.size);
    assert_int_equal(words[5] & SpvOpCodeMask, SpvOpCapability);
    words[6] = SpvCapabilityFloat64;
    kw_vulkan_kernel *kernel;
    assert_error(
        kw_vulkan_kernel_create(b.device, (kw_span){(char *)words, saxpy.size}, NULL, &kernel),
        KW_ERROR_UNSUPPORTED, "needs the capability Float64");
    free(words);
    tear_down(&b);
}

TEST(float_controls_follow_the_device_for_each_width) {
    bench b = set_up();
    VkPhysicalDeviceVulkan12Properties *has = &b.device->adapter.properties12;
    has->shaderSignedZeroInfNanPreserveFloat16 = has->shaderRoundingModeRTEFloat64 = VK_FALSE;
    has->shaderSignedZeroInfNanPreserveFloat32 = has->shaderSignedZeroInfNanPreserveFloat64 =
        VK_TRUE;
    kw_text spirv = {0};
    kw_specialize(&b.device->adapter, true, kw_text_span(&saxpy), &spirv);
    kw_shader shader;
    assert_ok(kw_shader_read(kw_text_span(&spirv), NULL, &shader));
    const kw_execution_mode expected[] = {{SpvExecutionModeSignedZeroInfNanPreserve, 32},
                                          {SpvExecutionModeSignedZeroInfNanPreserve, 64}};
    assert_int_equal(shader.modes.count, KW_COUNT(expected));
    assert_memory_equal(shader.modes.items, expected, sizeof expected);

    has->shaderSignedZeroInfNanPreserveFloat64 = VK_FALSE;
    kw_vulkan_kernel *kernel;
    assert_error(kw_vulkan_kernel_create(b.device, kw_text_span(&spirv), NULL, &kernel),
                 KW_ERROR_UNSUPPORTED, "needs SignedZeroInfNanPreserve for floats of 64 bits");
    kw_shader_destroy(&shader);
    kw_text_destroy(&spirv);
    tear_down(&b);
}

TEST(the_driver_is_never_asked_for_more_than_it_allows) {
    bench b = set_up();
    kw_adapter *adapter = &b.device->adapter;
    kw_vulkan_buffer *large;
    adapter->base.properties.limits.maxMemoryAllocationCount = b.device->pool.block_count;
    assert_error(kw_vulkan_buffer_create(b.device, 8 << 20, &large), KW_ERROR_LIMIT,
                 "no more allocations");
    for (size_t i = 0; i < adapter->memory.memoryHeapCount; i++)
        adapter->memory.memoryHeaps[i].size = 4 << 20;
    assert_error(kw_vulkan_buffer_create(b.device, 8 << 20, &large), KW_ERROR_LIMIT,
                 "the device is out of memory");
    tear_down(&b);
}

TEST(idle_memory_past_a_quarter_of_the_devices_goes_back) {
    bench b = set_up();
    b.device->adapter.info.memory = 4 * b.buffers[0]->capacity;
    assert_ok(add(&b, 0, 1));
    kw_vulkan_buffer_destroy(b.buffers[0]);
    kw_vulkan_buffer_destroy(b.buffers[2]);
    assert_ptr_equal(TAILQ_FIRST(&b.device->pool.idle), b.buffers[2]);
    assert_int_equal(b.device->pool.idle_bytes, b.buffers[2]->capacity);
    assert_float_equal(last_of(b.buffers[1]), 3, 0);
    b.buffers[0] = b.buffers[2] = NULL;
    tear_down(&b);
}

static PFN_vkAllocateMemory real_allocate;
static int refusals;

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    return refusals-- > 0 ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                          : real_allocate(device, info, callbacks, memory);
}

TEST(exhausted_memory_empties_the_pool_and_then_is_an_error) {
    bench b = set_up();
    real_allocate = b.device->vk.AllocateMemory;
    b.device->vk.AllocateMemory = allocate;
    kw_vulkan_buffer *large;
    refusals = 1;
    assert_error(kw_vulkan_buffer_create(b.device, 8 << 20, &large), KW_ERROR_LIMIT,
                 "the device is out of memory");
    assert_ok(kw_vulkan_buffer_create(b.device, 8 << 20, &large));
    kw_vulkan_buffer_destroy(large);
    refusals = 1;
    assert_ok(kw_vulkan_buffer_create(b.device, 4 << 20, &large));
    assert_int_equal(b.device->pool.idle_bytes, 0);
    kw_vulkan_buffer_destroy(large);
    tear_down(&b);
}

static VkResult lose(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
    (void)queue, (void)count, (void)batches, (void)fence;
    return VK_ERROR_DEVICE_LOST;
}

TEST(a_lost_device_fails_every_later_call) {
    bench b = set_up();
    b.device->vk.QueueSubmit = lose;
    assert_ok(add(&b, 0, 1));
    float value;
    assert_error(kw_vulkan_buffer_read(b.buffers[1], 0, &value, sizeof value), KW_ERROR_FAULT,
                 "the device was lost");
    assert_error(add(&b, 0, 1), KW_ERROR_FAULT, "the device was lost");
    tear_down(&b);
}

static int cache_bytes_given;
static PFN_vkCreatePipelineCache real_create_cache;

static VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                             const VkAllocationCallbacks *callbacks, VkPipelineCache *cache) {
    cache_bytes_given = (int)info->initialDataSize;
    return real_create_cache(device, &(VkPipelineCacheCreateInfo){info->sType}, callbacks, cache);
}

static VkResult give_cache_data(VkDevice device, VkPipelineCache cache, size_t *size, void *data) {
    (void)device, (void)cache;
    *size = 100;
    if (data)
        memset(data, 7, *size);
    return VK_SUCCESS;
}

/* The software device has nothing to store, so a stand-in gives the bytes. */
TEST(what_the_driver_compiled_comes_back_from_disk) {
    bench b = set_up();
    real_create_cache = b.device->vk.CreatePipelineCache;
    b.device->vk.CreatePipelineCache = create_cache;
    b.device->vk.GetPipelineCacheData = give_cache_data;
    b.device->adapter.base.properties.driverVersion = (uint32_t)kw_clock_ns();
    for (int expected = 0; expected <= 100; expected += 100) {
        kw_vulkan_kernel_destroy(b.kernel);
        assert_ok(kw_vulkan_kernel_create(b.device, kw_text_span(&saxpy), NULL, &b.kernel));
        assert_int_equal(cache_bytes_given, expected);
    }
    cache_bytes_given = -1;
    kw_vulkan_kernel_destroy(b.kernel);
    assert_ok(kw_vulkan_kernel_create_with(b.device, kw_text_span(&saxpy),
                                           (kw_kernel_options){.no_cache = true}, &b.kernel));
    assert_int_equal(cache_bytes_given, -1);
    tear_down(&b);
}

TEST(a_kept_array_is_updated_in_part) {
    float values[COUNT] = {1, 2, 3};
    assert_ok(kw_kept_store(NULL, values, sizeof values));
    kw_mirror *mirror = kw_kept_find(kw_range_of(values + 5, 1));
    fill(mirror->buffer, 9);
    kw_mirror_note_written(mirror, mirror->host);
    assert_ok(kw_kept_store(NULL, values + 1, sizeof(float)));
    assert_error(kw_kept_store(NULL, values + 1, sizeof values), KW_ERROR_ARGUMENT, "overlaps");
    assert_ok(kw_kept_fetch(values + 7));
    assert_memory_equal(values, ((float[]){9, 2, 9}), 3 * sizeof(float));
    kw_kept_forget(values);
    assert_null(kw_kept_find(kw_range_of(values, sizeof values)));
}

TEST(the_reader_sees_what_a_shader_takes) {
    kw_shader shader;
    assert_ok(kw_shader_read(kw_text_span(&saxpy), NULL, &shader));
    assert_int_equal(shader.workgroup_size[0], 64);
    assert_int_equal(shader.constants_size, 8);
    assert_int_equal(shader.bindings.count, 2);
    KW_EACH (binding, &shader.bindings)
        assert_int_equal(binding->written, binding->number == 1);
    kw_shader_destroy(&shader);
}

/* Under the sanitizers, this holds the reader to its bounds. */
TEST(the_reader_survives_damage) {
    unsigned seed = 1, refused = 0;
    for (int round = 0; round < 5000; round++) {
        size_t size = round % 8 ? saxpy.size : rand_r(&seed) % saxpy.size + 1;
        char *bytes = memcpy(kw_alloc(size, 1), saxpy.data, size);
        for (int i = 0; i < 3; i++)
            bytes[rand_r(&seed) % size] = (char)(rand_r(&seed) % 70);
        kw_shader shader;
        kw_error *error = kw_shader_read((kw_span){bytes, size}, NULL, &shader);
        refused += error != NULL;
        kw_error_destroy(error);
        kw_shader_destroy(&shader);
        free(bytes);
    }
    assert_in_range(refused, 1000, 4900);
}

/* This runs after the handlers of the drivers that the tests open. */
static void expect_no_driver_at_exit(void) {
    kw_vulkan_device *device;
    kw_error *error = kw_vulkan_device_create(NULL, &device);
    if (!error || !strstr(error->message, "begun to exit"))
        _Exit(EXIT_FAILURE);
    kw_error_destroy(error);
}

int main(void) {
    atexit(expect_no_driver_at_exit);
    char *path;
    assert_ok(kw_home_find("tests/saxpy.spv", &path));
    assert_ok(kw_file_read(path, 1 << 20, &saxpy));
    free(path);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(barriers_stand_only_between_launches_that_conflict),
        cmocka_unit_test(the_same_launches_are_recorded_once),
        cmocka_unit_test(a_recording_goes_with_its_kernel_or_buffer),
        cmocka_unit_test(the_oldest_recording_makes_room),
        cmocka_unit_test(slow_launches_do_not_share_a_batch),
        cmocka_unit_test(cached_memory_that_is_not_coherent_is_flushed_and_invalidated),
        cmocka_unit_test(writes_take_effect_in_order_across_many_batches),
        cmocka_unit_test(a_copy_larger_than_the_staging_memory),
        cmocka_unit_test(a_buffer_is_recycled_while_a_launch_still_reads_it),
        cmocka_unit_test(a_recycled_buffer_is_large_enough_and_wastes_little),
        cmocka_unit_test(a_launch_must_give_what_the_kernel_takes),
        cmocka_unit_test(a_missing_capability_is_named),
        cmocka_unit_test(float_controls_follow_the_device_for_each_width),
        cmocka_unit_test(the_driver_is_never_asked_for_more_than_it_allows),
        cmocka_unit_test(idle_memory_past_a_quarter_of_the_devices_goes_back),
        cmocka_unit_test(exhausted_memory_empties_the_pool_and_then_is_an_error),
        cmocka_unit_test(a_lost_device_fails_every_later_call),
        cmocka_unit_test(what_the_driver_compiled_comes_back_from_disk),
        cmocka_unit_test(a_kept_array_is_updated_in_part),
        cmocka_unit_test(the_reader_sees_what_a_shader_takes),
        cmocka_unit_test(the_reader_survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
