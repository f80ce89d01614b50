#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void blur(uint8_t out[1078][1918], uint8_t img[1080][1920]) {
    for (int64_t i = 0; i < 1078; i++) {
        for (int64_t j = 0; j < 1918; j++) {
            int32_t s = 0;
            for (int64_t a = 0; a < 3; a++) {
                for (int64_t b = 0; b < 3; b++) {
                    s = (s + img[i + a][j + b]);
                }
            }
            out[i][j] = (s / 9);
        }
    }
}
