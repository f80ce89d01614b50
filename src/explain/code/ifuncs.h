/* An IFUNC's symbol is a resolver, which returns the variant of a function that suits the CPU. */
#ifndef KW_EXPLAIN_IFUNCS_H
#define KW_EXPLAIN_IFUNCS_H

#include "explain/code/binary.h"

/* The address of the variant that this machine runs; 0 if that cannot be told. */
uint64_t kw_resolve_ifunc(const kw_binary *binary, uint64_t resolver);

#endif
