#ifndef KW_COMPILER_DRIVER_COMPILE_H
#define KW_COMPILER_DRIVER_COMPILE_H

#include "compiler/unit.h"

/* Does one job, from source to output. A process can do only one. */
kw_error *kw_compile_job(const kw_job *job, kw_text *output);

#endif
