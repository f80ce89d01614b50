/* The engine's side of <kernwright/stop.h>. */
#ifndef KW_STOP_WATCHDOG_H
#define KW_STOP_WATCHDOG_H

#include <kernwright/error.h>

/* Becomes the runtime's supervisor, so that later calls can be stopped. Starts no thread. */
void kw_watch_calls(void);

/* From a user's seconds to a call's timeout. */
kw_error *kw_timeout_read(double seconds, uint64_t *nanoseconds);

#endif
