#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void histogram(int32_t h[256], uint8_t img[1024][1024]) {
    for (int64_t i = 0; i < 256; i++) {
        h[i] = 0;
    }
    for (int64_t i = 0; i < 1024; i++) {
        for (int64_t j = 0; j < 1024; j++) {
            int64_t b = (int64_t)img[i][j];
            h[b] = (h[b] + 1);
        }
    }
}
