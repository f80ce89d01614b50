/* What an exported file, its header, the compiler and the engine agree on.
 *
 * The file holds the kernel, the runtime, and the engine's checked call (export/inside). It shows
 * two functions, PREFIX_kw_check and PREFIX_kw_call, which the header wraps. The second takes a
 * slot for each argument and then for each result. A slot points at
 *
 *     a scalar or pointer    its value
 *     a ranked array         { void *data; int64_t shape[rank], strides[rank]; void *memory; }
 *     an unranked array      the same with KW_MAX_RANK of each, and `int64_t rank` after `data`
 *
 * The kernel is there once for each CPU that was asked for. These variants are ordered from the
 * least capable CPU up, and the last that a machine can run is the one that it runs. They share one
 * bundle of weights. */
#ifndef KW_FORMAT_EXPORT_H
#define KW_FORMAT_EXPORT_H

#include "format/manifest.h"

#define KW_EXPORT_VERSION 1

/* The compiler's stages. The prefix follows each. */
#define KW_EXPORT_LIBRARY "export-library:"
#define KW_EXPORT_OBJECT "export-object:"

/* In place of an entry's number, makes PREFIX_kw_call give the variant's CPU, or NULL. */
#define KW_EXPORT_CPU_QUERY SIZE_MAX

/* Holds the manifests that the file checks its calls against, and that the header follows. */
#define KW_EXPORT_MANIFEST_SECTION ".kernwright.entries"

typedef struct kw_manifests {
    const kw_manifest *items; /* one for each variant, so at least one */
    size_t count;
} kw_manifests;

void kw_manifests_encode(kw_manifests manifests, kw_text *out);

/* They point into `bytes` and `arena`. */
kw_error *kw_manifests_decode(kw_span bytes, kw_arena *arena, kw_manifests *manifests);

/* A variant, as the compiler lays it out for the file's own runtime. */
typedef struct kw_export_variant {
    void (*const *entries)(void **slots);
    void (*fill)(void); /* does the work on constants */
    /* Its .init_array and .fini_array, which the system must not run. Each ends at the next. */
    void (*const *constructors)(int, char **, char **);
    void (*const *destructors)(void);
    const void *end;
} kw_export_variant;

/* Holds the first variant again, as the engine's own kind of object. That copy uses the engine's
 * runtime, and so its threads, devices and listeners. The section is never loaded into memory. */
#define KW_EXPORT_SECTION ".kernwright.object"

/* The name of that section for any variant. */
const char *kw_export_section(size_t variant, kw_arena *arena);

/* A digest of the format's version and the entries, by which a file knows its own header. */
uint32_t kw_export_interface(const kw_manifest *manifest);

#endif
