/* The files that a compile read besides its source, as for `.incbin` or a library of transforms.
 *
 * Only the compile can tell which those are, so they cannot be part of its key. The object lists
 * them instead, each as its path, a NUL, and the hash of what was there. */
#ifndef KW_FORMAT_INPUTS_H
#define KW_FORMAT_INPUTS_H

#include "base/text.h"

#define KW_INPUTS_SECTION ".kernwright.inputs"

/* Adds the file or folder as it is now. One that is missing counts too, since it may appear. */
void kw_inputs_add(const char *path, kw_text *inputs);

/* Whether a compile in the working folder would read the same again. */
bool kw_inputs_unchanged(kw_span inputs);

#endif
