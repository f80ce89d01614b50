/* The two 16-bit floating-point formats, as their bits. Narrowing rounds to nearest even, once. */
#ifndef KW_RUNTIME_HELPERS_HALF_H
#define KW_RUNTIME_HELPERS_HALF_H

#include <stdint.h>

float kw_rt_f16_to_float(uint16_t bits);
float kw_rt_bf16_to_float(uint16_t bits);
uint16_t kw_rt_f16_from_double(double value);
uint16_t kw_rt_bf16_from_double(double value);

#endif
