#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void spmv(double y[20000], int32_t rowptr[20001], int32_t col[320000], double val[320000],
          double x[20000]) {
    for (int64_t i = 0; i < 20000; i++) {
        double s = 0.0;
        for (int64_t k = (int64_t)rowptr[i]; k < (int64_t)rowptr[i + 1]; k++) {
            s = (s + (val[k] * x[(int64_t)col[k]]));
        }
        y[i] = s;
    }
}
