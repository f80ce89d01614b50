/* Stopping a kernel that is running.
 *
 *     kw_stopper *stopper = kw_stopper_create();
 *     kw_stopper_stop_after(stopper, 2.5);          or kw_stopper_stop, from anywhere
 *     kw_stopper *outer = kw_stopper_bind(stopper);
 *     error = kw_function_call(...);
 *     kw_stopper_bind(outer);
 *     kw_stopper_destroy(stopper);
 *
 * A stopped call ends as a failed one does, with a KW_ERROR_STOPPED at the line where it was. Only
 * checked and packed calls can be stopped. To limit every call of a module, see its option
 * `timeout`.
 *
 * A call with a timeout or a stopper starts one thread of the library's, and runs with SIGURG
 * unblocked. A stop sends that signal to the call's threads; any other SIGURG still goes to your
 * handler. */
#ifndef KERNWRIGHT_STOP_H
#define KERNWRIGHT_STOP_H

#include <kernwright/api.h>

#include <stdbool.h>

/* Stops the calls of the threads that it is bound to. Once it has, it stops their later calls too.
 */
typedef struct kw_stopper kw_stopper;

KW_API kw_stopper *kw_stopper_create(void);

/* No thread may still be bound to it, or be stopping it. Accepts NULL. */
KW_API void kw_stopper_destroy(kw_stopper *stopper);

/* Puts the calls that this thread makes from now on under `stopper`, or under none if it is NULL.
 * That includes those of bench and profile, and constructors. Returns the one that was bound. */
KW_API kw_stopper *kw_stopper_bind(kw_stopper *stopper);

/* These return at once, and are safe from any thread and in a signal handler. The earliest time
 * asked for holds. */
KW_API void kw_stopper_stop(kw_stopper *stopper);
KW_API void kw_stopper_stop_after(kw_stopper *stopper, double seconds);

/* `during_call` is false for a signal that came between calls, which the host may have dealt with.
 */
typedef bool kw_interrupt_confirmer(bool during_call);

/* For interpreters, whose handler of SIGINT only takes a note: lets that signal stop this thread's
 * calls, and no longer another's. The handler still runs. Call this again after replacing it.
 *
 * This thread then calls `confirm`, and stops if that returns true. It does so between two of the
 * kernel's own instructions, where any function is safe to call, or before its next call begins. A
 * call that stays in a library or a wait for a quarter of a second is stopped first, and the
 * answer ignored. */
KW_API void kw_stop_on_interrupt(kw_interrupt_confirmer *confirm);

#endif
