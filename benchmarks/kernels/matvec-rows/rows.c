// An m x n matrix times a vector: each result comes from one row.
#include "../common/bench.h"

static void multiply(int m, int n, const float *a, const float *x, float *y)
{
#pragma acc parallel loop present(a[:m*n], x[:n], y[:m])
#pragma hicuda kernel matvec_rows
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
        y[i] = sum;
    }
#pragma hicuda kernel_end
}

static void check(int m, int n, const float *a, const float *x, const float *y)
{
    for (int i = 0; i < m; i++) {
        double sum = 0, magnitude = 0;
        for (int j = 0; j < n; j++) {
            double term = (double)a[i * n + j] * x[j];
            sum += term;
            magnitude += fabs(term);
        }
        expect_near(i, y[i], sum, SUM_TOLERANCE * magnitude);
    }
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: rows LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *a = random_floats(times(m, n), 1), *x = random_floats(n, 2), *y = poisoned(m, sizeof *y);

#pragma acc data copyin(a[:m*n], x[:n]) copy(y[:m])
#pragma hicuda global alloc a[0:m*n-1] x[0:n-1] y[0:m-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(multiply(m, n, a, x, y));
#pragma hicuda global copyout y[0:m-1]

    check(m, n, a, x, y);
    return passed();
}
