// The check.
#include "../common/bench.h"

static inline void check_sums(int m, int n, const float *a, const float *sums)
{
    for (int i = 0; i < m; i++) {
        double sum = 0, magnitude = 0;
        for (int j = 0; j < n; j++) {
            sum += a[i * n + j];
            magnitude += fabs(a[i * n + j]);
        }
        expect_near(i, sums[i], sum, SUM_TOLERANCE * magnitude);
    }
}
