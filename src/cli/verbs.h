/* The verbs of `kernwright`, one file each. */
#ifndef KW_CLI_VERBS_H
#define KW_CLI_VERBS_H

#include "cli/flags.h"

typedef struct kw_invocation {
    char **argv;    /* from the verb's own name on */
    kw_arena arena; /* lasts until the verb has returned */
    int status;     /* the exit status, unless the verb returns an error */
} kw_invocation;

typedef kw_error *kw_verb(kw_invocation *invocation);

kw_verb kw_verb_bench;
kw_verb kw_verb_cache;
kw_verb kw_verb_calibrate;
kw_verb kw_verb_compare;
kw_verb kw_verb_devices;
kw_verb kw_verb_measure;
kw_verb kw_verb_predict;
kw_verb kw_verb_profile;
kw_verb kw_verb_run;
kw_verb kw_verb_explain;
kw_verb kw_verb_export;
kw_verb kw_verb_opt;
kw_verb kw_verb_target;
kw_verb kw_verb_verify;
kw_verb kw_verb_version;

#endif
