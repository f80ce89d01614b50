/* A bundle is how weights travel with an object or a job: a list of tensors, and their elements at
 * multiples of 64 bytes. One that is sealed also has a footer, by which it is found. */
#ifndef KW_FORMAT_WEIGHTS_BUNDLE_H
#define KW_FORMAT_WEIGHTS_BUNDLE_H

#include "format/hash.h"
#include "format/weights/safetensors.h"

#define KW_BUNDLE_SECTION ".kernwright.weights" /* where an export holds its bundle */

/* Appends the list, and gives each tensor its offset. Returns the size of the whole bundle. */
uint64_t kw_bundle_lay_out(kw_stored_tensors *tensors, kw_text *bytes);

/* Appends the tensors, which point into `bytes` and `arena`. Any bytes are safe. */
kw_error *kw_bundle_parse(kw_span bytes, kw_arena *arena, kw_stored_tensors *tensors);

typedef struct kw_bundle {
    kw_span bytes; /* empty if there is none */
    kw_key digest;
} kw_bundle;

/* Seals the bundle that `bytes` has from `start` on. */
void kw_bundle_seal(kw_text *bytes, size_t start);

/* Takes a sealed bundle, if there is one, off the end of `bytes`. */
kw_bundle kw_bundle_detach(kw_span *bytes);

#endif
