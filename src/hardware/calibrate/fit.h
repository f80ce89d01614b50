/* From the times of a form to its row of the table. */
#ifndef KW_HARDWARE_CALIBRATE_FIT_H
#define KW_HARDWARE_CALIBRATE_FIT_H

#include "hardware/calibrate/experiments.h"
#include "hardware/tables/calibration.h"

kw_measured_form kw_fit_form(const kw_lab *lab, const kw_instruction_form *form,
                             const kw_observations *seen);

#endif
