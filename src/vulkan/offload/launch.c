/* Launching a compiled kernel: its arrays become buffers and offsets, as format/offload.h says. */
#include "vulkan/offload/host.h"
#include "vulkan/offload/session.h"

#include <inttypes.h>

/* A stopped thread may read the first element of an empty array. */
enum { LARGEST_ELEMENT = 32 };

typedef struct launch {
    kw_session *session;
    const kw_offload_kernel *description;
    kw_vulkan_kernel *kernel;
    kw_mirror *mirrors[KW_MAX_BINDINGS]; /* NULL for an empty array */
    kw_vulkan_buffer *buffers[KW_MAX_BINDINGS + 2];
    size_t buffer_count;
    kw_vulkan_buffer *empty, *spilled; /* these last only as long as the launch */
    KW_VEC(uint32_t) words;
} launch;

bool kw_vk_is_software(void) {
    const kw_adapter *adapter = &kw_session_current()->program->device->adapter;
    return adapter->base.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

bool kw_vk_has_matrices(size_t type) {
    return kw_session_current()->program->device->adapter.matrices.shapes[type][0];
}

void kw_vk_note_stride(size_t elements) {
    kw_session_current()->strides |= elements;
}

void kw_vk_bind(char *data, size_t size, const char *first, size_t count, size_t element_size) {
    kw_session *session = kw_session_current();
    kw_vec_push(&session->arrays, (kw_array_argument){kw_range_of(data, size), first, element_size,
                                                      count * element_size < size});
}

void kw_vk_ignore_failures(void) {
    kw_session_current()->ignores_failures = true;
}

void kw_vk_push(int64_t bits, size_t bytes) {
    kw_session *session = kw_session_current();
    if (!bytes && bits != (int32_t)bits)
        kw_host_raise(kw_error_create(
            KW_ERROR_LIMIT, "the size or index %" PRId64 " does not fit in a GPU kernel's 32 bits",
            bits));
    kw_vec_push(&session->scalars, (uint32_t)bits);
    if (bytes > sizeof(uint32_t))
        kw_vec_push(&session->scalars, (uint64_t)bits >> 32);
}

static kw_error *check_disjoint(const launch *l) {
    const kw_array_argument *arrays = l->session->arrays.items;
    for (size_t i = 0; i < l->session->arrays.count; i++)
        for (size_t j = 0; j < l->session->arrays.count; j++)
            if (i != j && kw_vulkan_kernel_writes(l->kernel, i) &&
                kw_range_overlaps(arrays[i].range, arrays[j].range))
                return kw_error_create(KW_ERROR_ARGUMENT,
                                       "these loops run in parallel on the device, so an array "
                                       "that they write must not overlap another");
    return NULL;
}

static kw_error *bind_array(launch *l, const kw_array_argument *array) {
    kw_mirror **mirror = &l->mirrors[l->buffer_count];
    if (!kw_range_size(array->range)) {
        if (!l->empty)
            KW_TRY(kw_vulkan_buffer_create(l->kernel->device, LARGEST_ELEMENT, &l->empty));
        kw_vec_push(&l->words, 0);
        l->buffers[l->buffer_count++] = l->empty;
        return NULL;
    }
    KW_TRY(kw_session_mirror(l->session, array->range, mirror));
    kw_range whole = (*mirror)->host;
    size_t offset = array->first - whole.begin;
    if (offset % array->element_size)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "arrays that overlap on the device must be aligned alike");
    KW_TRY(kw_mirror_send(*mirror));
    /* An allocation's gaps are the call's own, and a kept array's are kept with it. */
    (*mirror)->has_gaps |= array->has_gaps && !(*mirror)->temporary &&
                           *mirror == kw_mirrors_find(&l->session->mirrors, whole);
    if (kw_vulkan_kernel_writes(l->kernel, l->buffer_count))
        KW_TRY(kw_mirror_guard_gaps(*mirror));
    if (kw_range_size(whole) / array->element_size > INT32_MAX)
        return kw_error_create(KW_ERROR_LIMIT,
                               "an array on the device can have at most %d elements", INT32_MAX);
    kw_vec_push(&l->words, offset / array->element_size);
    l->buffers[l->buffer_count++] = (*mirror)->buffer;
    return NULL;
}

/* Covering one array may replace the mirror of another, so none is bound until all are covered.
 * Only then is it known where each starts. */
static kw_error *cover_arrays(kw_session *session, bool *aligned) {
    if (session->arrays.count > KW_MAX_BINDINGS)
        return kw_error_create(KW_ERROR_LIMIT, "a kernel can take at most %d arrays",
                               KW_MAX_BINDINGS);
    kw_mirror *mirror;
    KW_EACH (array, &session->arrays)
        if (kw_range_size(array->range))
            KW_TRY(kw_session_mirror(session, array->range, &mirror));
    size_t starts = session->strides;
    KW_EACH (array, &session->arrays) {
        if (!kw_range_size(array->range))
            continue;
        KW_TRY(kw_session_mirror(session, array->range, &mirror));
        starts |= (size_t)(array->first - mirror->host.begin) / array->element_size;
    }
    *aligned = starts % KW_QUAD == 0;
    return NULL;
}

static kw_error *bind_all(launch *l) {
    kw_session *session = l->session;
    kw_vulkan_device *device = l->kernel->device;
    if (l->description->disjoint)
        KW_TRY(check_disjoint(l));
    KW_EACH (array, &session->arrays)
        KW_TRY(bind_array(l, array));
    KW_EACH (word, &session->scalars)
        kw_vec_push(&l->words, *word);

    if (l->description->checked || l->description->loops_long) {
        KW_TRY(kw_session_expect_failure(session));
        session->may_have_failed |= l->description->checked || kw_vk_is_software();
        l->buffers[l->buffer_count++] = session->failure;
    }
    if (l->words.count > KW_PUSHED_WORDS) {
        size_t size = l->words.count * sizeof(uint32_t);
        KW_TRY(kw_vulkan_buffer_create(device, size, &l->spilled));
        KW_TRY(kw_vulkan_buffer_write(l->spilled, 0, l->words.items, size));
        l->buffers[l->buffer_count++] = l->spilled;
    }
    return NULL;
}

/* What a launch writes to a kept or exposed array is seen even if the call fails. */
static bool could_spoil_arrays(const launch *l) {
    const kw_session *session = l->session;
    if (!session->may_have_failed || !session->ignores_failures)
        return false;
    for (size_t i = 0; i < session->arrays.count; i++) {
        kw_range range = session->arrays.items[i].range;
        const kw_mirror *own = kw_mirrors_find(&session->mirrors, range);
        if (kw_range_size(range) && kw_vulkan_kernel_writes(l->kernel, i) && (!own || own->exposed))
            return true;
    }
    return false;
}

static kw_error *run(launch *l, size_t number, const uint64_t groups[3],
                     const uint64_t threads[3]) {
    for (size_t i = 0; i < 3; i++)
        if (!groups[i] || !threads[i])
            return NULL;
    bool aligned;
    KW_TRY(cover_arrays(l->session, &aligned));
    KW_TRY(kw_program_kernel(l->session->program, number, threads, aligned, &l->kernel));
    for (size_t i = 0; i < 3; i++)
        if (groups[i] <=
                l->kernel->device->adapter.base.properties.limits.maxComputeWorkGroupCount[i] &&
            groups[i] * threads[i] > KW_MOST_THREADS_ALONG_AXIS)
            return kw_error_create(KW_ERROR_LIMIT, "a launch can have at most %d threads along %c",
                                   KW_MOST_THREADS_ALONG_AXIS, "xyz"[i]);
    bool failed = false;
    if (could_spoil_arrays(l))
        KW_TRY(kw_session_has_failed(l->session, &failed));
    if (failed)
        return NULL;
    KW_TRY(bind_all(l));
    const kw_span constants = {(const char *)l->words.items, l->words.count * sizeof(uint32_t)};
    KW_TRY(kw_vulkan_kernel_launch(
        l->kernel, &(kw_vulkan_launch){
                       {groups[0], groups[1], groups[2]}, l->buffers, l->buffer_count, constants}));
    size_t count = l->session->arrays.count;
    for (size_t i = 0; i < count; i++)
        if (l->mirrors[i] && kw_vulkan_kernel_writes(l->kernel, i))
            kw_mirror_note_written(l->mirrors[i], l->session->arrays.items[i].range);
    for (size_t i = 0; i < count; i++)
        if (l->mirrors[i] && l->mirrors[i]->exposed)
            KW_TRY(kw_mirror_touch(l->mirrors[i], l->mirrors[i]->host, true));
    return NULL;
}

void kw_vk_launch(size_t kernel, uint64_t groups_x, uint64_t groups_y, uint64_t groups_z,
                  uint64_t threads_x, uint64_t threads_y, uint64_t threads_z) {
    kw_session *session = kw_session_current();
    kw_vulkan_device *device = session->program->device;
    launch l = {session, &session->program->offload.kernels.items[kernel]};
    kw_host_raise(kw_vulkan_device_lock(device));
    kw_error *error = run(&l, kernel, (const uint64_t[]){groups_x, groups_y, groups_z},
                          (const uint64_t[]){threads_x, threads_y, threads_z});
    kw_vulkan_buffer_destroy(l.empty);
    kw_vulkan_buffer_destroy(l.spilled);
    kw_vec_destroy(&l.words);
    session->arrays.count = session->scalars.count = session->strides = 0;
    session->ignores_failures = false;
    kw_host_raise(kw_error_locate(kw_vulkan_device_unlock(device, error), l.description->location));
}
