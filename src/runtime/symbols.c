#include "runtime/symbols.h"

#include "runtime/abi.h"
#include "runtime/buffers.h"
#include "runtime/layers.h"
#include "runtime/parallel/openmp.h"
#include "runtime/parallel/spawn.h"
#include "runtime/parallel/threads.h"

#include <string.h>

#define OWN(name) KW_RT_ROW(name, name)

/* clang-format off */
static const kw_rt_symbol own[] = {
    OWN(kw_rt_fail)
    OWN(kw_rt_alloc)
    OWN(kw_rt_alloc_lasting)
    OWN(kw_rt_free)
    OWN(kw_rt_keep)
    OWN(kw_rt_retain)
    OWN(kw_rt_release)
    OWN(kw_rt_is_allocated)
    OWN(kw_rt_enter_layer)
    OWN(kw_rt_threads)
    OWN(kw_rt_parallel)
    OWN(kw_rt_open_amx)
    OWN(kw_rt_require_amx)
    OWN(kw_rt_thread_create)
    OWN(kw_rt_thread_join)
    OWN(kw_rt_omp_fork)
    OWN(kw_rt_omp_fork_if)
    OWN(kw_rt_omp_barrier)
    OWN(kw_rt_omp_pin)
    OWN(kw_rt_omp_after_reduce)
    OWN(kw_rt_omp_begin)
    OWN(kw_rt_omp_end)
    OWN(kw_rt_omp_lock)
    OWN(kw_rt_omp_unlock)
    OWN(kw_rt_omp_begin_loop)
    OWN(kw_rt_omp_next_chunk)
    OWN(kw_rt_omp_task)
    OWN(kw_rt_omp_poll)
    {NULL},
};
/* clang-format on */

void *kw_rt_find(const char *name) {
    static const kw_rt_symbol *const tables[] = {own,
                                                 kw_rt_memory_helpers,
                                                 kw_rt_print_helpers,
                                                 kw_rt_half_helpers,
                                                 kw_rt_clock_helpers,
                                                 kw_rt_random_helpers,
                                                 kw_rt_tls_helpers,
                                                 kw_rt_async_helpers,
                                                 kw_rt_inspect_helpers,
                                                 NULL};
    for (const kw_rt_symbol *const *table = tables; *table; table++)
        for (const kw_rt_symbol *symbol = *table; symbol->name; symbol++)
            if (strcmp(symbol->name, name) == 0)
                return symbol->address;
    return NULL;
}
