/* Measuring this CPU's instructions, so that predictions rest on them and not on LLVM's tables.
 *
 *     kw_calibrate(NULL, &result);
 *     kw_calibration_store((kw_source){"new", {result.table, strlen(result.table)}}, &path);
 *
 * From then on, each predictor for this CPU uses that table. Safe from any thread. */
#ifndef KERNWRIGHT_CALIBRATE_H
#define KERNWRIGHT_CALIBRATE_H

#include <kernwright/predict.h>

/* When zeroed: every form, in under three minutes. */
typedef struct kw_calibrate_options {
    /* Only the forms that match, by LLVM's names: "VPERM* IMUL{32,64}rr". May be NULL. */
    const char *forms;

    /* May be NULL. It is called on this thread, some ten times a second. */
    void (*on_progress)(void *context, size_t done, size_t total);
    void *context;
} kw_calibrate_options;

typedef struct kw_calibration_result {
    char *table; /* text, for free() */
    size_t forms;
    double disturbed; /* the share of the times that were taken while other work shared the core */
} kw_calibration_result;

/* It needs x86-64. The instructions run in a child process. `options` may be NULL. */
KW_API kw_error *kw_calibrate(const kw_calibrate_options *options, kw_calibration_result *result);

#define KW_CALIBRATION_SIZE_LIMIT (4 << 20) /* bytes in a table */

/* Checks a table, from this machine or another, and stores it for its CPU. `*path` is for free().
 */
KW_API kw_error *kw_calibration_store(kw_source table, char **path);

#define KW_NO_CALIBRATION "none"
#define KW_BUILT_IN_CALIBRATION "built-in"

/* As kw_predictor_create, with the table at the path `choice`, or with what one of the words above
 * says. NULL takes the stored one, or else the built-in one. A table of another CPU is an error. */
KW_API kw_error *kw_predictor_create_calibrated(const kw_target *target, const char *choice,
                                                kw_predictor **predictor);

#endif
