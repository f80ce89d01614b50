/* Which buffer each tensor gets, who owns each buffer, and for how long. */
#ifndef KW_COMPILER_MEMORY_MEMORY_H
#define KW_COMPILER_MEMORY_MEMORY_H

#include "compiler/unit.h"

/* The operations whose regions run on the same thread, one at a time. */
#define KW_SEQUENTIAL "scf.for scf.while scf.if scf.index_switch affine.for affine.if"

/* In the order in which they run. */
kw_step kw_lower_ml_functions;
kw_step kw_mark_own_buffers;
kw_step kw_check_freed_memory;
kw_step kw_separate_buffers;
kw_step kw_lower_globals;
kw_step kw_bufferize;
kw_step kw_free_buffers;
kw_step kw_free_futures;
kw_step kw_retype_futures;
kw_step kw_plan_arenas;
kw_step kw_track_coroutine_frames;

#endif
