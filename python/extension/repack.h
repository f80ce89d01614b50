/* Copies of the NumPy arrays that a kw_array cannot describe: those that are unaligned, in the
 * other byte order, or strided by a part of an element. */
#ifndef KW_PYTHON_REPACK_H
#define KW_PYTHON_REPACK_H

#include "core.h"

/* Puts a copy in the place of each such argument. False on an exception. */
bool kw_py_repack(const kw_signature *signature, kw_py_arguments *arguments);

/* Copies back those that the function may have written, unless an exception is pending. */
void kw_py_write_back(kw_py_arguments *arguments);

#endif
