/* With `--check`, the blocks that a call freed last are held back from reuse, so that a use of one
 * can be told from a use of a new buffer at the same address. */
#ifndef KW_RUNTIME_QUARANTINE_H
#define KW_RUNTIME_QUARANTINE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct kw_rt_quarantine kw_rt_quarantine;

/* False if this call has freed the block that `address` points into. The first use starts the
 * call's quarantine. Under a raw pointer it is always true. */
bool kw_rt_is_allocated(uintptr_t address);

/* Frees a block from malloc, some time later. */
void kw_rt_quarantine_add(kw_rt_quarantine *quarantine, void *memory);

void kw_rt_quarantine_destroy(kw_rt_quarantine *quarantine);

#endif
