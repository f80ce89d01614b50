/* What `explain` and `profile` share for a program, a process or a recording of `perf record`. */
#ifndef KW_CLI_VERBS_PROGRAM_H
#define KW_CLI_VERBS_PROGRAM_H

#include "cli/verbs.h"

#include <kernwright/program.h>

typedef struct kw_program_flags {
    uint64_t process;
    const char *output, *debug_folder;
} kw_program_flags;

/* For a group whose settings are a kw_program_flags. */
extern const kw_flag kw_program_flag_table[];

typedef enum kw_subject_kind {
    KW_SUBJECT_SOURCE, /* none of the others */
    KW_SUBJECT_PROGRAM,
    KW_SUBJECT_PROCESS,
    KW_SUBJECT_RECORDING,
} kw_subject_kind;

/* A program is one only if `--` follows it, unless `always_runs` is set. */
kw_subject_kind kw_subject_of(const kw_invocation *invocation, const kw_operands *operands,
                              const kw_program_flags *flags, bool always_runs);

/* Refuses the flags of a program for a source. */
kw_error *kw_refuse_program_flags(const kw_program_flags *flags);

/* An interrupt ends the recording, and not this process. */
kw_error *kw_record_subject(kw_subject_kind kind, const kw_operands *operands,
                            const kw_program_flags *flags, kw_record_options options,
                            kw_recording **recording);

typedef struct kw_profile_view {
    uint64_t instructions;
    bool json, folded;
} kw_profile_view;

/* program_profile.c */
void kw_print_program_profile(const kw_program_profile *profile, kw_profile_view view,
                              kw_arena *arena);

#endif
