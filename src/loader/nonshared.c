/* Each handler is registered under its image's base, so that it goes when the image does. */
#include "loader/nonshared.h"

#include "base/memory.h"
#include "loader/lifetime.h"
#include "loader/lock.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): libc exports these, but has no header for them. */
int __cxa_atexit(void (*handler)(void *), void *argument, void *handle);
int __cxa_at_quick_exit(void (*handler)(void *), void *handle);
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
                      void *handle);
#ifdef __x86_64__ /* and libgcc has these, for __builtin_cpu_supports */
extern char __cpu_model[], __cpu_features2[], __cpu_indicator_init[];
#endif
/* NOLINTEND(bugprone-reserved-identifier) */

static void *handle_for(const void *address) {
    kw_loader_lock();
    kw_image *image = kw_image_containing((uintptr_t)address);
    if (image)
        image->has_exit_handlers = true;
    void *handle = image ? image->base : NULL;
    kw_loader_unlock();
    return handle;
}

static int at_exit_with(void (*handler)(void *), void *argument, void *handle) {
    return __cxa_atexit(handler, argument, handle_for(handle ? handle : (void *)handler));
}

static int at_exit(void (*handler)(void *)) {
    return at_exit_with(handler, NULL, NULL);
}

static int at_quick_exit_of_image(void (*handler)(void *)) {
    return __cxa_at_quick_exit(handler, handle_for(handler));
}

static int at_fork(void (*before)(void), void (*parent)(void), void (*child)(void)) {
    void (*any)(void) = before ? before : parent;
    return __register_atfork(before, parent, child, handle_for(any ? any : child));
}

void *kw_nonshared_symbol(const char *name) {
    static const struct {
        const char *name;
        void *address;
    } symbols[] = {
        {"atexit", at_exit},
        {"__cxa_atexit", at_exit_with},
        {"at_quick_exit", at_quick_exit_of_image},
        {"pthread_atfork", at_fork},
#ifdef __x86_64__
        {"__cpu_model", __cpu_model},
        {"__cpu_features2", __cpu_features2},
        {"__cpu_indicator_init", __cpu_indicator_init},
#endif
    };
    for (size_t i = 0; i < KW_COUNT(symbols); i++)
        if (strcmp(name, symbols[i].name) == 0)
            return symbols[i].address;
    return NULL;
}
