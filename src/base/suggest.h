/* Finds the known name that a misspelled one was most likely meant to be.
 *
 *     kw_suggestion suggestion = {.given = "avx512bww"};
 *     for (each known name)
 *         kw_suggestion_offer(&suggestion, name);
 *     if (suggestion.nearest) ...
 */
#ifndef KW_BASE_SUGGEST_H
#define KW_BASE_SUGGEST_H

#include <stddef.h>

typedef struct kw_suggestion {
    const char *given;
    const char *nearest; /* NULL while no offer is close enough */
    size_t distance;
} kw_suggestion;

void kw_suggestion_offer(kw_suggestion *suggestion, const char *name);

#endif
