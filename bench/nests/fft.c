#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void fft(float re[4096], float im[4096], float xr[4096], float xi[4096], float wr[2048],
         float wi[2048]) {
    for (int64_t i = 0; i < 4096; i++) {
        int64_t r = (int64_t)0;
        for (int64_t b = 0; b < 12; b++) {
            r = ((r << 1) | ((i >> b) & 1));
        }
        re[r] = xr[i];
        im[r] = xi[i];
    }
    for (int64_t s = 0; s < 12; s++) {
        int64_t half = ((int64_t)1 << s);
        for (int64_t g = 0; g < ((int64_t)2048 >> s); g++) {
            for (int64_t k = 0; k < half; k++) {
                int64_t a = (((g * 2) * half) + k);
                int64_t c = (a + half);
                int64_t w = (k << (11 - s));
                float tr = ((wr[w] * re[c]) - (wi[w] * im[c]));
                float ti = ((wr[w] * im[c]) + (wi[w] * re[c]));
                re[c] = (re[a] - tr);
                im[c] = (im[a] - ti);
                re[a] = (re[a] + tr);
                im[a] = (im[a] + ti);
            }
        }
    }
}
