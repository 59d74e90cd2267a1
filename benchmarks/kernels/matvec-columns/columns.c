// A vector times an m x n matrix: each result comes from one column.
#include "../common/bench.h"

static void multiply(int m, int n, const float *a, const float *x, float *y)
{
#pragma acc parallel loop present(a[:m*n], x[:m], y[:n])
#pragma hicuda kernel matvec_columns
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int i = 0; i < m; i++) sum += a[i * n + j] * x[i];
        y[j] = sum;
    }
#pragma hicuda kernel_end
}

static void check(int m, int n, const float *a, const float *x, const float *y)
{
    double *sum = allocate(n, sizeof *sum), *magnitude = allocate(n, sizeof *magnitude);
    for (int j = 0; j < n; j++) sum[j] = magnitude[j] = 0;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double term = (double)a[i * n + j] * x[i];
            sum[j] += term;
            magnitude[j] += fabs(term);
        }
    for (int j = 0; j < n; j++) expect_near(j, y[j], sum[j], SUM_TOLERANCE * magnitude[j]);
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: columns LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *a = random_floats(times(m, n), 1), *x = random_floats(m, 2), *y = poisoned(n, sizeof *y);

#pragma acc data copyin(a[:m*n], x[:m]) copy(y[:n])
#pragma hicuda global alloc a[0:m*n-1] x[0:m-1] y[0:n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(multiply(m, n, a, x, y));
#pragma hicuda global copyout y[0:n-1]

    check(m, n, a, x, y);
    return passed();
}
