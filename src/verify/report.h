/* A verdict in words. */
#ifndef KW_VERIFY_REPORT_H
#define KW_VERIFY_REPORT_H

#include "verify/compare.h"

#include <kernwright/verify.h>

/* An outcome, and what the report calls its maker. */
typedef struct kw_witness {
    const char *name;
    const kw_outcome *outcome;
    const kw_interpreter_answer *answer; /* that it is part of; NULL for compiled code */
} kw_witness;

/* Starts the report, and fills in the verdict's output, element and location. */
void kw_report_difference(const kw_signature *entry, kw_witness expected, kw_witness actual,
                          const kw_comparison *comparison, kw_arena *arena, kw_verdict *verdict,
                          kw_text *report);

/* Starts the report of a source that has no right answer. */
void kw_report_fault(const kw_outcome *outcome, kw_verdict *verdict, kw_text *report);

void kw_report_arguments(const kw_signature *entry, const kw_value *arguments, kw_text *report);

#endif
