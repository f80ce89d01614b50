/* The inside of a predictor. */
#ifndef KW_HARDWARE_PREDICTOR_H
#define KW_HARDWARE_PREDICTOR_H

#include "hardware/passes/fusion.h"
#include "hardware/store.h"
#include "hardware/tables/hardware.h"

#include <kernwright/predict.h>

struct kw_predictor {
    kw_model *model;
    kw_hardware hardware; /* with no family where there are only LLVM's tables */
    bool lacks_evex;      /* which LLVM parses all the same, and gives made-up times */
    kw_chosen_table measured;
    kw_fusions fusions; /* where there is no family */
    kw_predictor_info info;
};

/* For this machine, with some family whatever its CPU, and with no stored table. */
kw_error *kw_predictor_for_calibration(kw_predictor **predictor);

#endif
