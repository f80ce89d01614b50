#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void jacobi2d(double A[400][400], double B[400][400]) {
    for (int64_t t = 0; t < 20; t++) {
        for (int64_t i = 1; i < 399; i++) {
            for (int64_t j = 1; j < 399; j++) {
                B[i][j] =
                    (0.2 * ((((A[i][j] + A[i][j - 1]) + A[i][j + 1]) + A[i + 1][j]) + A[i - 1][j]));
            }
        }
        for (int64_t i = 1; i < 399; i++) {
            for (int64_t j = 1; j < 399; j++) {
                A[i][j] =
                    (0.2 * ((((B[i][j] + B[i][j - 1]) + B[i][j + 1]) + B[i + 1][j]) + B[i - 1][j]));
            }
        }
    }
}
