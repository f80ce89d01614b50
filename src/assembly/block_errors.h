/* What predicting and measuring both ask of a block, and how they complain of it. */
#ifndef KW_ASSEMBLY_BLOCK_ERRORS_H
#define KW_ASSEMBLY_BLOCK_ERRORS_H

#include <kernwright/block.h>

/* It must be neither empty nor longer than KW_MAX_BLOCK. */
kw_error *kw_block_check(const kw_block *block);

/* "'ud2' " and then the rest. Its location has the instruction's line, but no file. */
KW_ERROR_MAKER kw_error *kw_error_about(kw_error_kind kind, const kw_instruction *instruction,
                                        const char *format, ...) KW_PRINTF(3, 4);

#endif
