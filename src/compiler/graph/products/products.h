/* Sums of products whose operands are better computed than stored.
 *
 * Front ends write these as many small operations with reshapes between. Before bufferization they
 * are gathered (expression.h) into a few `linalg.generic`s, which mean the same on any back end. */
#ifndef KW_COMPILER_GRAPH_PRODUCTS_PRODUCTS_H
#define KW_COMPILER_GRAPH_PRODUCTS_PRODUCTS_H

#include "compiler/unit.h"

/* Gives each attention the form of attention.h, and moves into each other product what only widens
 * or repeats an operand: dequantization, or the sharing of heads. */
kw_error *kw_gather_products(kw_unit *unit);

/* nibbles.c: if the value is a constant of i4, gives its uses one that is stored in half the bytes.
 */
void kw_pack_nibbles(kw_unit *unit, MlirValue tensor);

#endif
