// The inputs and the check.
#include "../common/bench.h"

// Whole numbers from -16 to 16, without 0. Their sums are exact in float in any order, so that even one
// term lost among hundreds of millions shows.
static inline float *random_vector(int n, uint32_t seed)
{
    float *values = (float *)allocate(n, sizeof *values);
    for (int i = 0; i < n; i++) {
        int value = (int)(random_bits(seed, i) >> 27) - 16;
        values[i] = value + (value >= 0);
    }
    return values;
}

static inline void check_dot(int n, const float *x, const float *y, float result)
{
    double sum = 0;
    for (int i = 0; i < n; i++) sum += (double)x[i] * y[i];
    expect_near(0, result, sum, 0);
}
