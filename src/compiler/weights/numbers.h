/* The elements of a constant, from their text. This takes what MLIR prints, and fails on anything
 * else, which MLIR's parser then gets to judge. */
#ifndef KW_COMPILER_WEIGHTS_NUMBERS_H
#define KW_COMPILER_WEIGHTS_NUMBERS_H

#include "compiler/weights/records.h"

/* Reads two digits for each of `size` bytes. */
bool kw_read_hex(const char *digits, size_t size, char *bytes);

/* Reads "[[1.0, 2.0], [3.0, 4.0]]", which a `>` must follow. */
bool kw_read_lists(kw_span text, const kw_slot *slot, MlirType element, char *bytes);

#endif
