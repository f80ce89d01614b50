#include "stop/interrupt.h"

#include "base/clock.h"
#include "stop/hook.h"

#include <stdatomic.h>
#include <unistd.h>

enum { PATIENCE_NS = 250000000 };

static kw_interrupt_confirmer *_Atomic confirm;
static void (*_Atomic notify)(void);
static _Atomic uint64_t arrival; /* of the first that has not been asked about; or 0 */
static atomic_bool confirmed;
static _Atomic pid_t unasked; /* the thread that it stopped without asking; or 0 */

static bool observe(const siginfo_t *info, ucontext_t *context) {
    (void)info, (void)context;
    atomic_compare_exchange_strong(&arrival, &(uint64_t){0}, kw_clock_ns());
    notify();
    return false;
}

void kw_interrupt_listen(void (*function)(void)) {
    notify = function;
    kw_signal_hook(SIGINT, observe, false);
}

void kw_interrupt_set_confirm(kw_interrupt_confirmer *function) {
    confirm = function;
}

bool kw_interrupt_is_pending(void) {
    return arrival || confirmed;
}

bool kw_interrupt_decide(kw_interrupt_moment moment) {
    bool may_ask = moment != KW_IN_OTHER_CODE;
    uint64_t since = arrival;
    if (since && (may_ask || kw_clock_ns() - since > PATIENCE_NS)) {
        arrival = 0;
        unasked = may_ask ? 0 : gettid();
        confirmed = confirmed || !may_ask || confirm(moment == KW_IN_KERNEL);
    }
    return confirmed;
}

void kw_interrupt_ask_late(void) {
    if (atomic_compare_exchange_strong(&unasked, &(pid_t){gettid()}, 0))
        confirm(true);
}

void kw_interrupt_reset(void) {
    unasked = 0;
    confirmed = false;
}
