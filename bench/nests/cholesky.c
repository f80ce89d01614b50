#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void cholesky(double A[400][400], double S[400][400]) {
    for (int64_t i = 0; i < 400; i++) {
        for (int64_t j = 0; j < i + 1; j++) {
            A[i][j] = S[i][j];
        }
        A[i][i] = (A[i][i] + 400.0);
    }
    for (int64_t i = 0; i < 400; i++) {
        for (int64_t j = 0; j < i; j++) {
            for (int64_t k = 0; k < j; k++) {
                A[i][j] = (A[i][j] - (A[i][k] * A[j][k]));
            }
            A[i][j] = (A[i][j] / A[j][j]);
        }
        for (int64_t k = 0; k < i; k++) {
            A[i][i] = (A[i][i] - (A[i][k] * A[i][k]));
        }
        A[i][i] = sqrt(A[i][i]);
    }
}
