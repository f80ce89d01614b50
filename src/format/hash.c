#include "format/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

kw_key kw_key_of_bytes(kw_span bytes, kw_key salt) {
    XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.size);
    const uint64_t both[] = {hash.low64, hash.high64, salt.low, salt.high};
    hash = XXH3_128bits(both, sizeof both);
    return (kw_key){hash.low64, hash.high64};
}
