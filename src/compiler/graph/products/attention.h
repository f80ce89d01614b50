/* Attention: two products with a softmax between them. Its form is a run of its own:
 *
 *     products[b, q, k] = sum over d of query[b, q, d] * key[b, k, d]
 *     scores[b, q, k]   = any function of products, masks and indexes
 *     statistic[b, q]   = a reduction over k, of scores and earlier statistics; several such
 *     result[b, q, e]   = sum over k of weight(scores, statistics) * value[b, k, e]
 *
 * `b` is any number of loops. Each nest has them in this order, and so by the same numbers. */
#ifndef KW_COMPILER_GRAPH_PRODUCTS_ATTENTION_H
#define KW_COMPILER_GRAPH_PRODUCTS_ATTENTION_H

#include "compiler/graph/match.h"

enum { KW_MAX_STATISTICS = 4 };

/* A row is ordinary if its greatest score is finite, and none is NaN. In such a row of an attention
 * the weights are exp(score - greatest) over the sum of those, whatever they are in others. */
typedef struct kw_attention {
    kw_nest *products, *scores, *result;
    kw_nest *statistics[KW_MAX_STATISTICS]; /* the greatest score comes first */
    MlirAttribute starts[KW_MAX_STATISTICS];
    int statistic_count;

    int q, k, inner;   /* dimensions; `inner` is d in the products, and e in the result */
    int query, key;    /* nodes of the products */
    int product;       /* of the scores */
    int weight, value; /* of the result */
    bool monotone;     /* each score only rises, or only falls, with its product */
} kw_attention;

/* gather.c: rewrites the attention that ends in this product, if there is one. Each has a `number`
 * of its own. */
bool kw_gather_attention(MlirOperation product, int number);

/* False unless the nests, as they were read, are one attention and nothing else. */
bool kw_match_attention(const kw_nests *nests, kw_attention *attention);

#endif
