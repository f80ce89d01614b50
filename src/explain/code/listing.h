/* A function's instructions, and where control goes after each. */
#ifndef KW_EXPLAIN_LISTING_H
#define KW_EXPLAIN_LISTING_H

#include "explain/code/binary.h"

typedef enum kw_transfer {
    KW_GOES_ON,
    KW_CALLS,
    KW_BRANCHES, /* to its target, or on */
    KW_JUMPS,
    KW_SWITCHES, /* to a computed address */
    KW_STOPS,    /* it returns or traps, or calls what never returns */
} kw_transfer;

typedef struct kw_code_step {
    uint64_t address;
    kw_span bytes;
    const char *text;     /* in the syntax of kw_mc_decoded; "" if the bytes are no instruction */
    const char *mnemonic; /* its first word */
    kw_transfer transfer;
    uint64_t target;         /* 0 if unknown */
    const char *target_name; /* NULL if unknown */
    double share;            /* of the kernel's time, spent here */
    double callee_share;     /* and in the libraries that it calls */
    const uint64_t *cases;   /* where a switch leads, if its table was read */
    size_t case_count;
    bool targets_ifunc; /* the target is only its resolver */
} kw_code_step;

typedef KW_VEC(kw_code_step) kw_listing;

kw_error *kw_listing_read(const kw_binary *binary, const kw_routine *routine, kw_arena *arena,
                          kw_listing *listing);

/* The instruction that holds `address`, or NULL. */
kw_code_step *kw_listing_find(const kw_listing *listing, uint64_t address);

bool kw_step_is_padding(const kw_code_step *step);

#endif
