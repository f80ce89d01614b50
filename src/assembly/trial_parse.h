/* Input that LLVM may not survive is first read by a helper program, under limits on time and
 * memory. What the helper survives is safe to read here.
 *
 * A few bytes of `.rept`, `.macro` or `.include` can ask for any amount of work, and LLVM's parser
 * can be neither bounded nor stopped. Its readers of AMDGPU code and of DWARF crash on invalid
 * forms. The helper is spawned, not forked, since another thread may hold one of LLVM's locks. */
#ifndef KW_ASSEMBLY_TRIAL_PARSE_H
#define KW_ASSEMBLY_TRIAL_PARSE_H

#include "bridge/assembler.h"
#include "format/wire.h"

/* Each MiB of input has its own allowance, on top of these. */
enum { KW_TRIAL_SECONDS = 3, KW_TRIAL_MIB = 512 };

typedef enum kw_trial_kind {
    KW_TRIAL_PARSE,    /* assembly, as a reader does */
    KW_TRIAL_DECODE,   /* machine code, and then each instruction's description */
    KW_TRIAL_ASSEMBLE, /* assembly, into an object */
    KW_TRIAL_LOCATE,   /* an ELF file's DWARF, at each of `addresses` */
    KW_TRIAL_KINDS
} kw_trial_kind;

typedef struct kw_trial_parse {
    kw_trial_kind kind;
    kw_mc_spec cpu;
    kw_reader_options options; /* its callback is not used; both sides are of one build */
    kw_span addresses;         /* of uint64_t */
    kw_span input;             /* assembly has a NUL after its end */
} kw_trial_parse;

/* The helper reads this on its standard input, a file, and appends a byte if it survives. */
void kw_trial_parse_describe(kw_wire *wire, kw_trial_parse *trial);

kw_error *kw_trial_parse_run(const kw_trial_parse *trial, bool *survived);

/* Refuses assembly that expands past the limits. Most cannot expand, and needs no helper. */
kw_error *kw_trial_parse_assembly(const kw_trial_parse *trial, const char *name);

#endif
