#include "listeners/peak.h"

#include "base/clock.h"
#include "base/memory.h"

/* Enough chains to keep every unit busy, and few enough for 16 registers. */
enum { CHAINS = 12, STEPS = 1 << 14, TRIALS = 32 };

#ifdef __x86_64__
#include <immintrin.h>
#define KEEP(vector) __asm__ volatile("" : "+v"(vector))
#else
#define KEEP(vector) __asm__ volatile("" : "+w"(vector))
#endif

/* Gives the operations that it did. KEEP hides the values, so that none is computed ahead. */
#define DEFINE_TRIAL(name, bytes, multiply_add)                                                    \
    static double name(void) {                                                                     \
        typedef float vector __attribute__((vector_size(bytes)));                                  \
        vector x = {0}, sums[CHAINS] = {0};                                                        \
        for (int step = 0; step < STEPS; step++) {                                                 \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) {                            \
                KEEP(x);                                                                           \
                sums[i] = multiply_add(x, x, sums[i]);                                             \
                KEEP(sums[i]);                                                                     \
            }                                                                                      \
        }                                                                                          \
        return 2.0 * STEPS * CHAINS * sizeof(vector) / sizeof(float);                              \
    }

#if defined __x86_64__
#define SEPARATELY(x, y, sum) ((x) * (y) + (sum))
__attribute__((target("avx512f"))) DEFINE_TRIAL(try_512_bits, 64, _mm512_fmadd_ps)
    __attribute__((target("avx,fma"))) DEFINE_TRIAL(try_256_bits, 32, _mm256_fmadd_ps)
        DEFINE_TRIAL(try_128_bits, 16, SEPARATELY)

            static double run_trial(void) {
    return __builtin_cpu_supports("avx512f") ? try_512_bits()
           : __builtin_cpu_supports("fma")   ? try_256_bits()
                                             : try_128_bits();
}
#elif defined __aarch64__
#include <arm_neon.h>
#define FUSED(x, y, sum) vfmaq_f32(sum, x, y)
DEFINE_TRIAL(run_trial, 16, FUSED)
#else
static double run_trial(void) {
    return 0;
}
#endif

double kw_measure_peak_flops(void) {
    double peak = 0;
    for (int i = 0; i < TRIALS; i++) {
        uint64_t start = kw_clock_ns();
        double rate = run_trial() * 1e9;
        rate /= (double)(kw_clock_ns() - start + 1);
        peak = KW_MAX(peak, rate);
    }
    return peak;
}
