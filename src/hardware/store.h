/* Which table of measurements serves a CPU. */
#ifndef KW_HARDWARE_STORE_H
#define KW_HARDWARE_STORE_H

#include "hardware/tables/calibration.h"

typedef struct kw_chosen_table {
    kw_calibration table; /* with no `cpu` if there is none */
    char *path;           /* NULL for one that is built in */
    kw_text content;
} kw_chosen_table;

/* `choice` is as in kw_predictor_create_calibrated. Destroy the result even after an error. */
kw_error *kw_choose_table(const kw_target *target, const char *choice, kw_chosen_table *chosen);
void kw_chosen_table_destroy(kw_chosen_table *chosen);

#endif
