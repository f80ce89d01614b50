/* Whether two outcomes of one call could both be right. Either may have bounds. */
#ifndef KW_VERIFY_COMPARE_H
#define KW_VERIFY_COMPARE_H

#include "format/interpretation.h"

typedef struct kw_comparison {
    bool differs;
    size_t numbers, open; /* how many were compared, and how many could be anything */
    size_t wrong;         /* in the first output that differs */

    /* That output: NULL if the two ended differently. Its place is past the last for what was
     * printed. */
    const kw_dense *expected, *actual;
    size_t output;
    int64_t number; /* the first in it that differs, with two for a complex one; -1 for its shape */
} kw_comparison;

kw_comparison kw_compare_outcomes(const kw_outcome *expected, const kw_outcome *actual);

/* All zeros if it has none. */
kw_tolerance kw_tolerance_of(const kw_dense *dense, int64_t number);

/* "1.5", or "1.5 (from 1.4999 to 1.5001)" */
void kw_describe_number(const kw_dense *dense, int64_t number, kw_text *text);

#endif
