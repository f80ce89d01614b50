/* What a compiled object says about itself, in its KW_MANIFEST_SECTION.
 *
 * The object is an ordinary ELF shared object. For each entry NAME it exports NAME itself, with
 * MLIR's usual convention, and `void KW_PACKED_PREFIX NAME(void **slots)`, which takes one slot
 * for each argument and then one for each result. A slot points at
 *
 *     a scalar or pointer    its value (a bool as one byte, a complex number as two parts)
 *     a ranked array         { void *allocated, *aligned; int64_t offset, sizes[], strides[]; }
 *     an unranked array      { int64_t rank; void *ranked; }; a result's `ranked` is for free()
 *
 * Thread-locals are emulated, through __emutls_get_address. Constructors and destructors are in
 * DT_INIT_ARRAY and DT_FINI_ARRAY. */
#ifndef KW_FORMAT_MANIFEST_H
#define KW_FORMAT_MANIFEST_H

#include "format/wire.h"

#include <kernwright/type.h>

#define KW_MANIFEST_SECTION ".kernwright"
#define KW_MANIFEST_VERSION 1
#define KW_PACKED_PREFIX "kw_packed_"

/* Before the symbol of an entry that is named like a function of the C library. */
#define KW_RENAMED_PREFIX "kw_kernel_"

/* Text about a place in the source. */
typedef struct kw_note {
    const char *text;
    kw_location location;
    bool warning;
} kw_note;

typedef struct kw_notes {
    const kw_note *items;
    size_t count;
} kw_notes;

typedef struct kw_manifest {
    bool from_llvm_ir;
    const char *triple, *cpu;
    kw_names features; /* those that the code may use */
    kw_names missing;  /* those of them that the compiling machine lacks */
    struct {
        const kw_signature *items;
        size_t count;
    } entries;
    kw_notes imports; /* each undefined symbol's name, at its first use */
    kw_notes remarks; /* what the compiler tells of its choices */
} kw_manifest;

void kw_manifest_encode(const kw_manifest *manifest, kw_text *out);

/* The manifest points into `bytes` and `arena`. */
kw_error *kw_manifest_decode(kw_span bytes, kw_arena *arena, kw_manifest *manifest);

#endif
