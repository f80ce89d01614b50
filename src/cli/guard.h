/* Keeps a kernel that crashes, hangs, prints or exits from spoiling what the command has to say. */
#ifndef KW_CLI_GUARD_H
#define KW_CLI_GUARD_H

#include <kernwright/module.h>

/* From now on a crash prints its report, and the exit status is 1. A note suggests the checks that
 * the kernel lacks. */
void kw_guard_against_crashes(const kw_compile_options *options);

/* Makes one checked call. A kernel cannot be stopped inside a library, as when it waits in scanf;
 * so if the call outlasts the module's `timeout` by a second or two, the program ends with that
 * error. */
kw_error *kw_call_within(double timeout, const kw_function *function, const kw_value *arguments,
                         kw_value *results);

/* Runs `work` with standard output discarded, for a kernel that prints at each of many calls. */
kw_error *kw_run_silenced(kw_error *(*work)(void *), void *argument);

#endif
