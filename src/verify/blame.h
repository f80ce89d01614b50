/* Finding where in the compiler a kernel's meaning changed. */
#ifndef KW_VERIFY_BLAME_H
#define KW_VERIFY_BLAME_H

#include "verify/version.h"

/* The compiled code differs from `expected` at the last of the calls. Appends what can be told of
 * the cause to the report, and gives the step if there is one to name. */
kw_error *kw_blame(const kw_kernel_version *version, kw_call_list calls, const kw_outcome *expected,
                   kw_text *report, const char **step);

#endif
