/* Seeing a signal ahead of the host's own handler, which still gets it. */
#ifndef KW_STOP_HOOK_H
#define KW_STOP_HOOK_H

#include <signal.h>
#include <stdbool.h>

/* True if the signal was ours, and so must not be passed on. */
typedef bool kw_signal_observer(const siginfo_t *info, ucontext_t *context);

/* Puts `observer` first, unless it is. The host may replace it at any time, so call this again
 * before counting on it. A signal that the host does not handle is left alone, unless it is `ours`
 * to send; then it also restarts the system calls that it interrupts. */
void kw_signal_hook(int signal, kw_signal_observer *observer, bool ours);

/* Puts back the handlers that the hooks stand ahead of. */
void kw_signals_unhook(void);

#endif
