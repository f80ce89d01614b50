/* Names as their programmers wrote them. */
#ifndef KW_EXPLAIN_NAMES_H
#define KW_EXPLAIN_NAMES_H

#include "explain/code/binary.h"

/* Demangles C++, and both schemes of Rust. Any other name comes back as it is. */
const char *kw_plain_name(const kw_binary *binary, const char *symbol, kw_arena *arena);

/* "ns::dot" names "ns::dot(float const*, int)" and "float ns::dot<float>(...)". */
bool kw_demangles_to(const kw_binary *binary, const char *symbol, const char *name);

/* The innermost frame that is in neither a standard library nor a system's header; or else the
 * innermost of all. NULL if that frame has no line. */
const kw_origin *kw_own_frame(const kw_frames *frames);

#endif
