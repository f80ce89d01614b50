#ifndef KW_LISTENERS_PEAK_H
#define KW_LISTENERS_PEAK_H

/* The f32 operations that this thread can do in a second, in multiply-adds on its widest vectors.
 * Measuring takes a few milliseconds. 0 on other architectures than x86-64 and AArch64. */
double kw_measure_peak_flops(void);

#endif
