/* The three questions of a comparison, and the versions that they are asked of. */
#ifndef KW_COMPARE_PARTS_H
#define KW_COMPARE_PARTS_H

#include "base/arena.h"

#include <kernwright/compare.h>

typedef struct kw_compared {
    kw_source source;
    const kw_compare_options *options;
    const kw_module_options *module_options;
    kw_module *module;
    const kw_function *function;
    kw_value *arguments;
    size_t argument_count;
} kw_compared;

/* version.c */

/* Loads it, or loads it anew, so that its code and globals lie elsewhere. */
kw_error *kw_compared_load(kw_compared *version);

/* Gives it fresh arguments, which are equal for equal types. */
kw_error *kw_compared_draw(kw_compared *version);
void kw_compared_destroy(kw_compared *version);

/* Whether the same arguments suit both, and their results can be compared. */
bool kw_compared_are_alike(const kw_compared versions[KW_VERSIONS]);

/* results.c: calls each once, and fills in the report's `agreement` and `results`. */
kw_error *kw_compare_results(const kw_compared versions[KW_VERSIONS], kw_arena *arena,
                             kw_compare_report *report);

/* turns.c: fills in the report from `seconds` to `rounds`. */
kw_error *kw_compare_times(kw_compared versions[KW_VERSIONS], kw_compare_report *report);

/* loops.c: fills in the report's `changes`, which point into the reports of the loops. */
void kw_compare_loops(const kw_report *const loops[KW_VERSIONS], kw_arena *arena,
                      kw_compare_report *report);

#endif
