/* Ctrl-C, for the one thread that called kw_stop_on_interrupt. watchdog.c drives this. */
#ifndef KW_STOP_INTERRUPT_H
#define KW_STOP_INTERRUPT_H

#include <kernwright/stop.h>

/* Makes sure that SIGINT is seen, and that it then calls `function`, in the handler. */
void kw_interrupt_listen(void (*function)(void));

void kw_interrupt_set_confirm(kw_interrupt_confirmer *function);

/* Whether one has come that is confirmed, or not yet asked about. */
bool kw_interrupt_is_pending(void);

typedef enum kw_interrupt_moment {
    KW_BEFORE_CALL,
    KW_IN_KERNEL,
    KW_IN_OTHER_CODE
} kw_interrupt_moment;

/* Whether the thread must stop. This asks, unless the thread is in other code. */
bool kw_interrupt_decide(kw_interrupt_moment moment);

/* For any thread that has just left a kernel. If it was stopped unasked, the host learns of it now.
 */
void kw_interrupt_ask_late(void);

/* Forgets a confirmed one, once the call that it stopped has ended. */
void kw_interrupt_reset(void);

#endif
