#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void gemm_ijk(float C[384][384], float A[384][384], float B[384][384]) {
    for (int64_t i = 0; i < 384; i++) {
        for (int64_t j = 0; j < 384; j++) {
            C[i][j] = (float)0.0f;
            for (int64_t k = 0; k < 384; k++) {
                C[i][j] = (C[i][j] + (A[i][k] * B[k][j]));
            }
        }
    }
}
