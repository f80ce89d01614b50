/* The inside of a predictor. */
#ifndef KW_HARDWARE_PREDICTOR_H
#define KW_HARDWARE_PREDICTOR_H

#include "hardware/tables/hardware.h"

#include <kernwright/predict.h>

struct kw_predictor {
    kw_model *model;
    kw_hardware hardware; /* with no family where there are only LLVM's tables */
    bool lacks_evex;      /* which LLVM parses all the same, and gives made-up times */
    kw_predictor_info info;
};

#endif
