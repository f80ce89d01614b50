#include "runtime/failure.h"

#include "base/printable.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int kw_rt_describe(const kw_rt_site *site, int64_t a, int64_t b, char *text, size_t size) {
    const char *what = site->text ? site->text : "";
    switch (site->failure) {
    case KW_RT_ASSERTION:
        return snprintf(text, size, "assertion failed: %s", what);
    case KW_RT_DIVISION_BY_ZERO:
        return snprintf(text, size, "integer division by zero");
    case KW_RT_DIVISION_OVERFLOW:
        return snprintf(text, size, "integer division overflows: the least value over -1");
    case KW_RT_SIZE_MISMATCH:
        return snprintf(text, size, "%s is %" PRId64 ", but must be %" PRId64, what, a, b);
    case KW_RT_OUT_OF_BOUNDS:
        return snprintf(text, size, "index %" PRId64 " is out of bounds for %s of size %" PRId64, a,
                        what, b);
    case KW_RT_OUT_OF_MEMORY:
        return snprintf(text, size, "cannot allocate %" PRId64 " bytes", a);
    default:
        return snprintf(text, size, "%s", what);
    }
}

void kw_rt_abort(const kw_rt_site *site, int64_t a, int64_t b) {
    char text[512], report[2048];
    kw_rt_describe(site, a, b, text, sizeof text);
    snprintf(report, sizeof report, "%s:%u:%u: error: %s", site->file ? site->file : "<kernel>",
             site->line, site->column, text);
    kw_make_printable(report, strlen(report));
    fflush(stdout);
    fprintf(stderr, "%s\n", report);
    abort();
}
