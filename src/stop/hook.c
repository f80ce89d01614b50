/* Other libraries chain handlers too: they keep the one that they found, call it, and put it back
 * later. So each handler of the host's gets a hook function of its own, which never leads to
 * another. Then no chain forms a loop, and a hook that is put back means what it did. */
#include "stop/hook.h"

#include "base/memory.h"

#include <errno.h>
#include <stdatomic.h>

#define EACH_HOOK(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

typedef void handler(int signal, siginfo_t *info, void *context);

static void dispatch(size_t index, int signal, siginfo_t *info, void *context);

#define DEFINE(index)                                                                              \
    static void hook_##index(int signal, siginfo_t *info, void *context) {                         \
        dispatch(index, signal, info, context);                                                    \
    }
EACH_HOOK(DEFINE)

#define NAME(index) hook_##index,
static handler *const functions[] = {EACH_HOOK(NAME)};

static struct hook {
    int signal; /* 0 while unused */
    struct sigaction next;
    kw_signal_observer *_Atomic observer;
} hooks[KW_COUNT(functions)];

static bool is_handled(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void dispatch(size_t index, int signal, siginfo_t *info, void *context) {
    const struct hook *hook = &hooks[index];
    int saved_errno = errno;
    bool ours = hook->observer(info, context);
    errno = saved_errno;
    if (ours || !is_handled(&hook->next))
        return;
    if (hook->next.sa_flags & SA_SIGINFO)
        hook->next.sa_sigaction(signal, info, context);
    else
        hook->next.sa_handler(signal);
}

/* The hook that `action` is, that leads to it, or that is the first unused; NULL if none is. */
static struct hook *hook_for(int signal, const struct sigaction *action) {
    for (size_t i = 0; i < KW_COUNT(hooks); i++)
        if (!hooks[i].signal || action->sa_sigaction == functions[i] ||
            (hooks[i].signal == signal && hooks[i].next.sa_handler == action->sa_handler))
            return &hooks[i];
    return NULL;
}

static void install(int signal, kw_signal_observer *observer, bool ours) {
    struct sigaction found, replaced;
    if (sigaction(signal, NULL, &found) != 0 || (!ours && !is_handled(&found)))
        return;
    struct hook *hook = hook_for(signal, &found);
    if (!hook || found.sa_sigaction == functions[hook - hooks])
        return;
    if (!hook->signal) {
        hook->signal = signal;
        hook->next = found;
        hook->observer = observer;
    }
    struct sigaction action = found;
    action.sa_sigaction = functions[hook - hooks];
    action.sa_flags |= SA_SIGINFO;
    if (ours)
        action.sa_flags = SA_SIGINFO | SA_RESTART | (found.sa_flags & SA_ONSTACK);
    sigaction(signal, &action, &replaced);
    if (replaced.sa_handler != found.sa_handler) /* the host came between the two calls */
        sigaction(signal, &replaced, NULL);
}

/* This may run in a signal handler, and so cannot wait for its turn. */
void kw_signal_hook(int signal, kw_signal_observer *observer, bool ours) {
    static atomic_bool busy;
    if (atomic_exchange(&busy, true))
        return;
    install(signal, observer, ours);
    busy = false;
}

void kw_signals_unhook(void) {
    for (size_t i = 0; i < KW_COUNT(hooks) && hooks[i].signal; i++) {
        struct sigaction found;
        if (sigaction(hooks[i].signal, NULL, &found) == 0 && found.sa_sigaction == functions[i])
            sigaction(hooks[i].signal, &hooks[i].next, NULL);
    }
}
