/* A job whose stage is one of format/export.h. */
#ifndef KW_COMPILER_DRIVER_EXPORTING_H
#define KW_COMPILER_DRIVER_EXPORTING_H

#include "format/job.h"

bool kw_job_exports(const kw_job *job);

/* Compiles the source for each of the target's CPUs, and links the results. */
kw_error *kw_export_job(const kw_job *job, kw_text *output);

#endif
