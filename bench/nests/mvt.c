#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void mvt(double x1[1000], double x2[1000], double y[1000], double A[1000][1000]) {
    for (int64_t i = 0; i < 1000; i++) {
        x1[i] = 0.0;
        for (int64_t j = 0; j < 1000; j++) {
            x1[i] = (x1[i] + (A[i][j] * y[j]));
        }
    }
    for (int64_t i = 0; i < 1000; i++) {
        x2[i] = 0.0;
        for (int64_t j = 0; j < 1000; j++) {
            x2[i] = (x2[i] + (A[j][i] * y[j]));
        }
    }
}
