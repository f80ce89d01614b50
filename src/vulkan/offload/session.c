#include "vulkan/offload/session.h"

#include "vulkan/buffer.h"
#include "vulkan/offload/host.h"
#include "vulkan/offload/kept.h"

static _Thread_local kw_session *innermost;
static _Thread_local bool keeping_results;

void kw_session_keep_results(bool keep) {
    keeping_results = keep;
}

kw_session *kw_session_current(void) {
    if (!innermost)
        kw_host_raise(kw_error_create(KW_ERROR_UNSUPPORTED,
                                      "a Vulkan kernel can be launched only during a call of an "
                                      "entry, and only on the thread that made the call"));
    return innermost;
}

static void end_session(void) {
    kw_session *session = innermost;
    innermost = session->outer;
    kw_mirrors_clear(&session->mirrors);
    kw_vulkan_buffer_destroy(session->failure);
    kw_vec_destroy(&session->mirrors);
    kw_vec_destroy(&session->arrays);
    kw_vec_destroy(&session->scalars);
    free(session);
}

/* A call that fails never reaches kw_vk_leave. */
static void abandon(kw_rt_call *call) {
    while (innermost && innermost->call == call)
        end_session();
}

void kw_vk_enter(kw_vk_slot *slot, const char *offload, size_t size) {
    if (!slot->program)
        kw_host_raise(kw_program_open(slot, (kw_span){offload, size}));
    kw_session *session = kw_alloc(1, sizeof *session);
    *session = (kw_session){innermost, kw_host_call(), slot->program};
    if (session->call)
        session->call->at_end = abandon;
    innermost = session;
}

static kw_error *find_kept(const kw_session *session, kw_range range, kw_mirror **mirror) {
    *mirror = kw_kept_find(range);
    if (*mirror && (*mirror)->device != session->program->device)
        return kw_error_create(KW_ERROR_ARGUMENT, "an array is kept on %s, but the call runs on %s",
                               (*mirror)->device->adapter.info.name,
                               session->program->device->adapter.info.name);
    if (*mirror && !kw_range_holds((*mirror)->host, range))
        return kw_error_create(KW_ERROR_ARGUMENT,
                               "only a part of an array is kept on the device; keep all of it");
    return NULL;
}

kw_error *kw_session_mirror(kw_session *session, kw_range range, kw_mirror **mirror) {
    if (!kw_mirrors_find(&session->mirrors, range)) {
        KW_TRY(find_kept(session, range, mirror));
        if (*mirror)
            return NULL;
    }
    KW_TRY(kw_mirrors_cover(&session->mirrors, session->program->device, range));
    *mirror = kw_mirrors_find(&session->mirrors, range);
    return NULL;
}

static kw_error *drop(kw_session *session, kw_range range) {
    for (kw_mirror *mirror; (mirror = kw_mirrors_find(&session->mirrors, range));) {
        kw_mirrors_remove(&session->mirrors, mirror);
        kw_mirror_destroy(mirror);
    }
    return NULL;
}

static kw_error *note_allocated(kw_session *session, kw_range range) {
    KW_TRY(drop(session, range));
    kw_mirror *mirror = kw_mirror_create(session->program->device, range);
    mirror->stale_on_device = (kw_range){0};
    mirror->temporary = mirror->allocated = true;
    kw_mirrors_add(&session->mirrors, mirror);
    return NULL;
}

static kw_error *note_constant(kw_session *session, kw_range range) {
    if (!kw_kept_find(range)) {
        kw_mirror *mirror = kw_mirror_create(session->program->device, range);
        mirror->owner = session->program;
        kw_kept_add(mirror);
    }
    return NULL;
}

static kw_error *touch(kw_session *session, kw_range range, bool writes) {
    kw_mirror *mirror = kw_mirrors_find(&session->mirrors, range);
    if (!mirror) {
        KW_TRY(find_kept(session, range, &mirror));
        return mirror ? kw_mirror_touch(mirror, range, writes) : NULL;
    }
    for (; mirror; mirror = kw_mirrors_find(&session->mirrors, range)) {
        KW_TRY(kw_mirror_touch(mirror, range, writes));
        range.begin = mirror->host.end;
    }
    return NULL;
}

static kw_error *note_read(kw_session *session, kw_range range) {
    return touch(session, range, false);
}

static kw_error *note_written(kw_session *session, kw_range range) {
    return touch(session, range, true);
}

static kw_error *note_exposed(kw_session *session, kw_range range) {
    kw_mirror *mirror;
    KW_TRY(kw_session_mirror(session, range, &mirror));
    mirror->exposed = !mirror->owner;
    mirror->temporary = false;
    return kw_mirror_touch(mirror, mirror->host, mirror->exposed);
}

/* The caller is handed a result as it is only if that is a whole allocation, returned once. Any
 * other it may copy, from host memory. */
static kw_error *note_returned(kw_session *session, kw_range range) {
    kw_mirror *mirror = kw_mirrors_find(&session->mirrors, range);
    if (!mirror)
        return note_read(session, range);
    mirror->returned = keeping_results && mirror->temporary && !mirror->returned &&
                       kw_range_size(range) == kw_range_size(mirror->host);
    mirror->temporary = mirror->returned;
    return NULL;
}

kw_error *kw_session_expect_failure(kw_session *session) {
    kw_vk_program *program = session->program;
    if (session->failure || (session->failure = atomic_exchange(&program->clear_failure, NULL)))
        return NULL;
    const kw_device_failure clear = {.two = 2};
    KW_TRY(kw_pool_take(program->device, sizeof clear, KW_LASTING, &session->failure));
    return kw_vulkan_buffer_write(session->failure, 0, &clear, sizeof clear);
}

static int64_t detail(int32_t low, int32_t excess) {
    return (int64_t)((uint64_t)low + ((uint64_t)excess << 32));
}

/* Results that a failure would only free can come in the same wait. */
static kw_error *read_failure(kw_session *session, bool with_results, kw_device_failure *failure) {
    kw_error *error = kw_vulkan_buffer_start_read(session->failure, 0, failure, sizeof *failure);
    KW_EACH (mirror, &session->mirrors)
        if (!error && with_results && (*mirror)->allocated && !(*mirror)->temporary)
            error = kw_mirror_start_fetch(*mirror);
    return kw_vulkan_buffer_finish_reads(session->program->device, error);
}

kw_error *kw_session_has_failed(kw_session *session, bool *failed) {
    kw_device_failure failure = {0};
    if (session->may_have_failed)
        KW_TRY(read_failure(session, false, &failure));
    *failed = session->may_have_failed = failure.claimed;
    return NULL;
}

/* Fails as a kernel did, if one has. Whatever the host has taken from the device may then be
 * garbage, so this comes before the host sees any of it. */
static void raise_device_failure(kw_session *session, bool with_results) {
    if (!session->may_have_failed)
        return;
    session->may_have_failed = false;
    kw_device_failure failure;
    kw_vulkan_device *device = session->program->device;
    kw_host_raise(kw_vulkan_device_lock(device));
    kw_host_raise(kw_vulkan_device_unlock(device, read_failure(session, with_results, &failure)));
    const kw_offload *offload = &session->program->offload;
    if (failure.claimed && failure.site < offload->sites.count)
        kw_host.fail(&offload->sites.items[failure.site], detail(failure.a, failure.a_excess),
                     detail(failure.b, failure.b_excess));
}

void kw_vk_announce(kw_vk_event event, char *data, size_t size) {
    static kw_error *(*const handlers[])(kw_session *, kw_range) = {
        [KW_VK_ALLOCATED] = note_allocated,
        [KW_VK_CONSTANT] = note_constant,
        [KW_VK_READ] = note_read,
        [KW_VK_WRITTEN] = note_written,
        [KW_VK_EXPOSED] = note_exposed,
        [KW_VK_RETURNED] = note_returned,
        [KW_VK_FREED] = drop,
    };
    /* Outside a session, as in a constructor, nothing has been launched. */
    kw_session *session = innermost;
    if (!session || !size)
        return;
    if (event == KW_VK_READ || event == KW_VK_WRITTEN || event == KW_VK_EXPOSED)
        raise_device_failure(session, false);
    kw_vulkan_device *device = session->program->device;
    kw_host_raise(kw_vulkan_device_lock(device));
    kw_host_raise(
        kw_vulkan_device_unlock(device, handlers[event](session, kw_range_of(data, size))));
}

void kw_vk_wait(void) {
    if (!innermost)
        return;
    raise_device_failure(innermost, false);
    kw_host_raise(kw_vulkan_device_finish(innermost->program->device));
}

static kw_error *hand_back(kw_session *session) {
    KW_TRY(kw_mirrors_fetch(&session->mirrors, session->program->device));
    for (size_t i = session->mirrors.count; i--;) {
        kw_mirror *mirror = session->mirrors.items[i];
        if (mirror->returned) {
            kw_mirrors_remove(&session->mirrors, mirror);
            mirror->returned = mirror->temporary = mirror->allocated = false;
            kw_kept_add(mirror);
        }
    }
    return NULL;
}

void kw_vk_leave(void) {
    kw_session *session = kw_session_current();
    kw_vulkan_device *device = session->program->device;
    raise_device_failure(session, true);
    kw_host_raise(kw_vulkan_device_lock(device));
    kw_host_raise(kw_vulkan_device_unlock(device, hand_back(session)));
    if (session->failure)
        session->failure = atomic_exchange(&session->program->clear_failure, session->failure);
    end_session();
}
