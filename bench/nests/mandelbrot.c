#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void mandelbrot(int32_t out[256][256]) {
    for (int64_t i = 0; i < 256; i++) {
        for (int64_t j = 0; j < 256; j++) {
            float cr = (((float)(int32_t)j * 0.01171875f) - 2.0f);
            float ci = (((float)(int32_t)i * 0.0078125f) - 1.0f);
            float x = (float)0.0f;
            float y = (float)0.0f;
            int32_t n = 0;
            while ((n < 100) & (((x * x) + (y * y)) <= 4.0f)) {
                float t = (((x * x) - (y * y)) + cr);
                y = (((2.0f * x) * y) + ci);
                x = t;
                n = (n + 1);
            }
            out[i][j] = n;
        }
    }
}
