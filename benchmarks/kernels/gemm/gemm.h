// The inputs and the check. Build with -DDOUBLE or -DINT, and with -DTRANSPOSE_A or -DTRANSPOSE_B.
#include "../common/bench.h"

#if defined DOUBLE
typedef double element;
typedef long double wider;
#define TOLERANCE (8 * DBL_EPSILON)
#define RANDOM(seed, i) (random_float(seed, i) / 3.0)
#elif defined INT
typedef int element;
typedef double wider;
#define TOLERANCE 0
#define RANDOM(seed, i) (1 + random_bits(seed, i) % 100)
#else
typedef float element;
typedef double wider;
#define TOLERANCE SUM_TOLERANCE
#define RANDOM(seed, i) random_float(seed, i)
#endif

#ifdef TRANSPOSE_A
#define A(i, p) a[p * m + i]
#else
#define A(i, p) a[i * k + p]
#endif

#ifdef TRANSPOSE_B
#define B(p, j) b[j * k + p]
#else
#define B(p, j) b[p * n + j]
#endif

static inline element *random_matrix(int rows, int columns, uint32_t seed)
{
    element *values = (element *)allocate(times(rows, columns), sizeof *values);
    for (int i = 0; i < rows * columns; i++) values[i] = RANDOM(seed, i);
    return values;
}

static inline void check_product(int m, int n, int k, const element *a, const element *b, const element *c)
{
    expect_all_written(c, m * n, sizeof *c);
    for (int sample = 0; sample < SAMPLES; sample++) {
        int i = sampled(sample, 0, m), j = sampled(sample, 1, n);
        wider sum = 0, magnitude = 0;
        for (int p = 0; p < k; p++) {
            wider term = (wider)A(i, p) * B(p, j);
            sum += term;
            magnitude += fabs((double)term);
        }
        expect_near(i * n + j, c[i * n + j], sum, TOLERANCE * magnitude);
    }
}
