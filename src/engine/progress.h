/* Tells a caller what it is waiting for, and asks whether it still wants to. */
#ifndef KW_ENGINE_PROGRESS_H
#define KW_ENGINE_PROGRESS_H

#include <kernwright/module.h>

typedef struct kw_progress_report {
    const kw_module_options *options; /* may be NULL */
    uint64_t start, due;
    bool is_showing;
} kw_progress_report;

kw_progress_report kw_progress_begin(const kw_module_options *options);

/* An error if the caller gives up. It may be called as often as is convenient. */
kw_error *kw_progress_note(kw_progress_report *report, const char *activity);

void kw_progress_end(kw_progress_report *report);

#endif
