/* Guards against input that LLVM would not survive. */
#ifndef KW_ASSEMBLY_TRIAL_PARSE_H
#define KW_ASSEMBLY_TRIAL_PARSE_H

#include <kernwright/block.h>

/* Hands some input to LLVM. A rehearsal is in another process, and must leave no trace. */
typedef kw_error *kw_parse(void *context, bool rehearsing);

/* Whether a child process survives `parse`, within limits that grow with the input's size. */
kw_error *kw_rehearse(size_t source_size, kw_parse *parse, void *context, bool *survived);

/* Gives the error of `parse`, or one for directives that expand past the limit or for a division by
 * zero. The assembly must have a NUL after its end. */
kw_error *kw_parse_within_limits(kw_source assembly, kw_parse *parse, void *context);

/* Gives the error of `decode`, or one for code on which it would crash. */
kw_error *kw_decode_warily(const kw_cpu *cpu, kw_span code, kw_parse *decode, void *context);

#endif
