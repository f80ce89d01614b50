#include "engine/progress.h"

#include "base/clock.h"

enum { SECOND = 1000000000 };

kw_progress_report kw_progress_begin(const kw_module_options *options) {
    uint64_t now = kw_clock_ns();
    return (kw_progress_report){options, now, now + SECOND};
}

kw_error *kw_progress_note(kw_progress_report *report, const char *activity) {
    const kw_module_options *options = report->options;
    if (!options)
        return NULL;
    if (options->gives_up && options->gives_up(options->context))
        return kw_error_create(KW_ERROR_SYSTEM, "the compile was interrupted");
    uint64_t now = kw_clock_ns();
    if (options->shows_progress && now >= report->due) {
        options->shows_progress(options->context, activity, (double)(now - report->start) / SECOND);
        report->due = now + SECOND / 10;
        report->is_showing = true;
    }
    return NULL;
}

void kw_progress_end(kw_progress_report *report) {
    if (report->is_showing)
        report->options->shows_progress(report->options->context, NULL, 0);
}
