/* Holding compiled code to what its source means.
 *
 *     kw_function_verify(matmul, source, NULL, &verdict);
 *     if (!verdict->agrees)
 *         puts(verdict->report);
 *     kw_verdict_destroy(verdict);
 *
 * The function and the reference interpreter run on the same arguments. Results must be equal bit
 * for bit, except where the manual allows a choice. Safe from any thread. */
#ifndef KERNWRIGHT_VERIFY_H
#define KERNWRIGHT_VERIFY_H

#include <kernwright/module.h>

/* When zeroed: twelve calls on random arguments, for a function compiled with no options. */
typedef struct kw_verify_options {
    kw_module_options module; /* those that the function was compiled and loaded with */

    /* The first of the function's arguments, which are copied and never written. The others are
     * random, and so are the elements of each one whose `redrawn` is set. That may be NULL. */
    const kw_value *arguments;
    size_t argument_count;
    const bool *redrawn;

    uint64_t seed;
    unsigned calls; /* the most to make, if any argument is random */

    /* Another version of the kernel, which must give the same results. No bytes for none. */
    kw_source against;
} kw_verify_options;

typedef struct kw_verdict {
    bool agrees;
    const char *report; /* all of the below, in words */
    size_t calls;       /* that were compared */
    size_t numbers;     /* in their results that were compared; some may be left open */

    /* The rest tells of the first difference. */
    const kw_value *arguments; /* as many as the function has */
    const char *output;        /* "result 1" or "argument 2"; NULL if the calls end differently */
    int32_t rank;
    int64_t element[KW_MAX_RANK];
    kw_location location; /* of the operation that computes that element, or that fails */
    const char *step;     /* the first step or pass after which the meaning differs; may be NULL */
} kw_verdict;

/* `source` is what the function was compiled from. A difference is a verdict, and so is a race or a
 * use of freed memory in the source. It is an error if no call could be judged. The function's own
 * module is not run, so its globals stay as they are. */
KW_API kw_error *kw_function_verify(const kw_function *function, kw_source source,
                                    const kw_verify_options *options, kw_verdict **verdict);

/* Accepts NULL. */
KW_API void kw_verdict_destroy(kw_verdict *verdict);

#endif
