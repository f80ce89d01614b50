/* Where a function's computed jumps lead, by their tables. Only x86-64's are read. */
#ifndef KW_EXPLAIN_SWITCHES_H
#define KW_EXPLAIN_SWITCHES_H

#include "explain/code/listing.h"

/* Gives `cases` to each such jump whose table is found. */
void kw_read_switches(const kw_binary *binary, kw_arena *arena, kw_listing *listing);

#endif
