/* The hash that names and seals what the cache holds. */
#ifndef KW_FORMAT_HASH_H
#define KW_FORMAT_HASH_H

#include "base/text.h"

typedef struct kw_key {
    uint64_t low, high;
} kw_key;

/* A hash of `bytes` that also depends on `salt`. */
kw_key kw_key_of_bytes(kw_span bytes, kw_key salt);

/* The same of a file's first `size` bytes, little of which is ever in memory. False if it cannot be
 * read so far. */
bool kw_key_of_file(int fd, uint64_t size, kw_key salt, kw_key *key);

static inline bool kw_key_equal(kw_key a, kw_key b) {
    return a.low == b.low && a.high == b.high;
}

#endif
