/* llvm-mca's report on the regions of one source, written one region at a time. */
#ifndef KW_SIM_REPORT_H
#define KW_SIM_REPORT_H

#include "sim/views/json.h"

#include <kernwright/analysis.h>

/* A zeroed one, with `as_json` chosen, is empty. Between regions its text may be taken away. */
typedef struct kw_mca_report {
    bool as_json;
    kw_page page;
    kw_json json;
    size_t region_count;
    const kw_cpu *cpu;
    kw_sim_options options;
} kw_mca_report;

void kw_mca_report_add(kw_mca_report *report, const kw_analysis *analysis);

/* After at least one region. */
void kw_mca_report_finish(kw_mca_report *report);

#endif
