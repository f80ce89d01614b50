/* A *future* is a token, value or group of the async dialect. The runtime counts its references,
 * and ownership.c places them as it does a buffer's. A value owns a reference to the buffer or the
 * future that it holds, and each `async.await` takes another. */
#ifndef KW_COMPILER_MEMORY_TASKS_FUTURES_H
#define KW_COMPILER_MEMORY_TASKS_FUTURES_H

#include "compiler/ir/build.h"
#include "compiler/memory/ownership.h"
#include "runtime/parallel/async.h"

/* Has each new value that holds one of the plan's objects release it at its own end. */
void kw_build_adoptions(const kw_ownership *plan, kw_rt_content content);

/* A use that does nothing, so that the future's reference is held up to here. */
void kw_keep_alive(kw_builder *b, MlirValue future);

#endif
