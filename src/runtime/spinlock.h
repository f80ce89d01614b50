/* A lock of one byte, which needs no setting up, for sections of a few instructions. */
#ifndef KW_RUNTIME_SPINLOCK_H
#define KW_RUNTIME_SPINLOCK_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

static inline void kw_rt_lock(atomic_bool *locked) {
    while (atomic_exchange_explicit(locked, true, memory_order_acquire))
        sched_yield();
}

static inline void kw_rt_unlock(atomic_bool *locked) {
    atomic_store_explicit(locked, false, memory_order_release);
}

#endif
