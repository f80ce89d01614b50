#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void floyd(int32_t P[256][256]) {
    for (int64_t k = 0; k < 256; k++) {
        for (int64_t i = 0; i < 256; i++) {
            for (int64_t j = 0; j < 256; j++) {
                P[i][j] = MIN(P[i][j], (P[i][k] + P[k][j]));
            }
        }
    }
}
