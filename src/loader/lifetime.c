/* Exit handlers and destructors go on libc's own list, under the image's base as their handle. So
 * they run in the right order, exactly once, whether the image is unloaded or the process exits. */
#include "loader/lifetime.h"

#include "loader/lock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): libc exports these, but has no header for them. */
int __cxa_atexit(void (*handler)(void *), void *argument, void *handle);
void __cxa_finalize(void *handle);
/* NOLINTEND(bugprone-reserved-identifier) */

static kw_image *_Atomic newest;
static atomic_uint holders;

static struct {
    void (*add)(void *frames);
    void (*remove)(void *frames);
} unwinder;

void kw_images_hold(void) {
    holders++;
}

void kw_images_release(void) {
    holders--;
}

kw_image *kw_image_containing(uintptr_t address) {
    kw_image *image = newest;
    while (image && address - (uintptr_t)image->base >= image->size)
        image = image->older;
    return image;
}

static void forget_holders(void) {
    holders = 0;
}

static void guard_forks(void) {
    pthread_atfork(NULL, NULL, forget_holders);
}

static void find_unwinder(void) {
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_NODELETE);
    if (library && (unwinder.remove = dlsym(library, "__deregister_frame")))
        unwinder.add = dlsym(library, "__register_frame");
}

static void register_frames(kw_image *image) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_unwinder);
    /* After four bytes of encodings, the index gives the distance to .eh_frame. */
    const char *field = image->frames.index + 4;
    uint64_t frames = field - image->base + *(const int32_t *)field;
    if (unwinder.add && (image->registered_frames = kw_image_at(image, frames, 4, 4)))
        unwinder.add(image->registered_frames);
}

void kw_image_enter(kw_image *image, bool unwinds) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    if (unwinds && image->frames.index)
        register_frames(image);
    kw_loader_lock();
    image->older = newest;
    if (newest)
        newest->newer = image;
    newest = image;
    kw_loader_unlock();
}

void kw_image_leave(kw_image *image) {
    kw_loader_lock();
    *(image->newer ? &image->newer->older : &newest) = image->older;
    if (image->older)
        image->older->newer = image->newer;
    kw_loader_unlock();
    while (holders)
        sched_yield();
    if (image->registered_frames)
        unwinder.remove(image->registered_frames);
}

static void run_destructors(void *argument) {
    const kw_image *image = argument;
    void (*const *destructors)(void) = (void *)(image->base + image->dynamic[DT_FINI_ARRAY]);
    for (size_t i = image->dynamic[DT_FINI_ARRAYSZ] / sizeof *destructors; i-- > 0;)
        destructors[i]();
}

void kw_image_construct(kw_image *image) {
    kw_image_seal(image);
    if (image->dynamic[DT_FINI_ARRAYSZ]) {
        image->has_exit_handlers = true;
        __cxa_atexit(run_destructors, image, image->base);
    }
    void (*const *constructors)(int, char **, char **) =
        (void *)(image->base + image->dynamic[DT_INIT_ARRAY]);
    for (size_t i = 0; i < image->dynamic[DT_INIT_ARRAYSZ] / sizeof *constructors; i++)
        constructors[i](0, (char *[]){NULL}, environ);
}

void kw_image_destruct(kw_image *image) {
    if (image->has_exit_handlers)
        __cxa_finalize(image->base);
}
