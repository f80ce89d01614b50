/* Assembly as compilers write it and editors save it, spelled as LLVM's parser needs it. */
#ifndef KW_ASSEMBLY_NORMALIZE_H
#define KW_ASSEMBLY_NORMALIZE_H

#include "base/text.h"

#include <kernwright/block.h>

/* Replaces `text` with the source's lines, each ending in LF and with the number that it had.
 * Refuses a source that is not text, or too large or too deep to parse. */
kw_error *kw_assembly_normalize(kw_source source, kw_text *text);

#endif
