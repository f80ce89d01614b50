#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void gemm(double C[400][440], double A[400][480], double B[480][440]) {
    for (int64_t i = 0; i < 400; i++) {
        for (int64_t j = 0; j < 440; j++) {
            C[i][j] = (C[i][j] * 0.5);
        }
        for (int64_t k = 0; k < 480; k++) {
            for (int64_t j = 0; j < 440; j++) {
                C[i][j] = (C[i][j] + ((1.5 * A[i][k]) * B[k][j]));
            }
        }
    }
}
