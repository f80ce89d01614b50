/* The library's end of the compiler process. One idle process is started on first use and kept; it
 * forks for each job, and exits when the library's process does. Safe from any thread, and after
 * fork. */
#ifndef KW_ENGINE_CLIENT_H
#define KW_ENGINE_CLIENT_H

#include "format/job.h"

#include <kernwright/module.h>

/* Fills the empty `output` with the shared object, or with the stage that the job names. `source`
 * is -1, or a file that holds the source in the job's stead. Of the options, it heeds those for
 * waiting. */
kw_error *kw_compiler_run(const kw_job *job, int source, const kw_module_options *options,
                          kw_text *output);

/* Appends bytes that tell this build of the compiler from every other. Starts no process. */
kw_error *kw_compiler_identity(kw_text *identity);

#endif
