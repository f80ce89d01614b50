/* The records in a stretch of a file of `perf record`, one by one. */
#ifndef KW_EXPLAIN_RECORD_PERF_STREAM_H
#define KW_EXPLAIN_RECORD_PERF_STREAM_H

#include "base/text.h"

#include <kernwright/error.h>

#include <linux/perf_event.h>

typedef struct kw_perf_visitor {
    /* The record has its header, and lasts for the call. An error ends the walk. */
    kw_error *(*visit)(void *context, struct perf_event_header header, kw_span record);
    void *context;
    bool damaged; /* some walk ended early, within a record */
} kw_perf_visitor;

/* Visits the records inside compressed ones, in place of those. */
kw_error *kw_perf_walk(kw_span records, kw_perf_visitor *visitor);

#endif
