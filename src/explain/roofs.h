/* The most that a core can compute and load, against which a loop is judged. */
#ifndef KW_EXPLAIN_ROOFS_H
#define KW_EXPLAIN_ROOFS_H

#include "explain/analysis.h"

/* The report's peak and its first roof, by the model. Each stays 0 if the model cannot tell. */
void kw_roofs_predict(const kw_cpu_analysis *analysis);

/* Adds this machine's outer caches and memory. The report must have its `cycles_per_second`. */
void kw_roofs_measure(kw_report *report);

#endif
