#include "format/hash.h"

#include "base/file.h"
#include "base/memory.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static kw_key salted(XXH128_hash_t hash, kw_key salt) {
    const uint64_t both[] = {hash.low64, hash.high64, salt.low, salt.high};
    hash = XXH3_128bits(both, sizeof both);
    return (kw_key){hash.low64, hash.high64};
}

kw_key kw_key_of_bytes(kw_span bytes, kw_key salt) {
    return salted(XXH3_128bits(bytes.data, bytes.size), salt);
}

bool kw_key_of_file(int fd, uint64_t size, kw_key salt, kw_key *key) {
    enum { STEP = 256 << 10 }; /* which stays in the second cache */
    char *buffer = kw_alloc(STEP, 1);
    XXH3_state_t state = {0};
    XXH3_128bits_reset(&state);
    bool whole = true;
    for (uint64_t done = 0; whole && done < size; done += STEP) {
        size_t piece = KW_MIN(size - done, STEP);
        whole = kw_fd_read_at(fd, done, buffer, piece);
        XXH3_128bits_update(&state, buffer, piece);
    }
    free(buffer);
    *key = salted(XXH3_128bits_digest(&state), salt);
    return whole;
}
