/* The C header of an exported file. */
#ifndef KW_EXPORT_HEADER_H
#define KW_EXPORT_HEADER_H

#include "format/export.h"

/* `text` with an underscore for each byte that a C identifier cannot hold. */
const char *kw_identifier(kw_span text, kw_arena *arena);

/* Fails if C can call none of the entries. */
kw_error *kw_write_header(kw_manifests manifests, const char *prefix, kw_text *out);

#endif
