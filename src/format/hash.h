/* The hash that names and seals what the cache holds. */
#ifndef KW_FORMAT_HASH_H
#define KW_FORMAT_HASH_H

#include "base/text.h"

typedef struct kw_key {
    uint64_t low, high;
} kw_key;

/* A hash of `bytes` that also depends on `salt`. */
kw_key kw_key_of_bytes(kw_span bytes, kw_key salt);

#endif
