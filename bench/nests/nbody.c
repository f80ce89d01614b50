#include <math.h>
#include <stdint.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
void nbody(float acc[3][1024], float p[4][1024]) {
    for (int64_t i = 0; i < 1024; i++) {
        float ax = (float)0.0f;
        float ay = (float)0.0f;
        float az = (float)0.0f;
        for (int64_t j = 0; j < 1024; j++) {
            float dx = (p[0][j] - p[0][i]);
            float dy = (p[1][j] - p[1][i]);
            float dz = (p[2][j] - p[2][i]);
            float r2 = ((((dx * dx) + (dy * dy)) + (dz * dz)) + 0.01f);
            float s = (p[3][j] / (r2 * sqrtf(r2)));
            ax = (ax + (dx * s));
            ay = (ay + (dy * s));
            az = (az + (dz * s));
        }
        acc[0][i] = ax;
        acc[1][i] = ay;
        acc[2][i] = az;
    }
}
