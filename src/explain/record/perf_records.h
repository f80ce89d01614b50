/* The records of Linux's perf events, which a ring buffer and a file hold alike. */
#ifndef KW_EXPLAIN_RECORD_PERF_RECORDS_H
#define KW_EXPLAIN_RECORD_PERF_RECORDS_H

#include "explain/record/recording.h"

#include <linux/perf_event.h>

/* perf's mask of x86-64's general registers. */
#define KW_PERF_REGISTERS UINT64_C(0xff00ff)

typedef struct kw_perf_reader {
    kw_recording *recording;
    struct perf_event_attr event;
    KW_VEC(uint64_t) ids; /* where there are several events, those of the one to read, in order */
    bool is_live, is_x86;
    uint64_t lost;
    size_t callers;                         /* of all samples so far */
    uint32_t latest_process, latest_thread; /* that were sampled */
} kw_perf_reader;

/* Takes one record, header and all, whatever it holds. */
void kw_perf_read_record(kw_perf_reader *reader, kw_span record);

int kw_perf_compare_ids(const void *left, const void *right);

/* Notes anything that was lost. */
void kw_perf_reader_finish(const kw_perf_reader *reader);

/* Takes bytes from the front of `rest`. What it lacks reads as zeros. */
void kw_perf_take(kw_span *rest, void *value, size_t size);

#endif
