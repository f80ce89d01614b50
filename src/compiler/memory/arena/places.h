/* Where each temporary lies in an arena. Two share memory only if they are never alive at once. */
#ifndef KW_COMPILER_MEMORY_ARENA_PLACES_H
#define KW_COMPILER_MEMORY_ARENA_PLACES_H

#include "compiler/ir/index.h"

typedef struct kw_temporary {
    MlirOperation allocation, release;
    size_t first, last;   /* the positions of those two in the program */
    kw_index bytes;       /* a multiple of KW_LINE */
    int64_t likely_bytes; /* the same, or a guess if that is dynamic; not 0 */

    kw_index offset;
    int64_t likely_offset;
} kw_temporary;

typedef KW_VEC(kw_temporary) kw_temporaries;

/* Sets each one's offset, and returns the arena's size. Dynamic ones are computed at `b`. */
kw_index kw_place_temporaries(kw_builder *b, kw_temporaries *temporaries);

#endif
