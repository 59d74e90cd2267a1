// ../atax.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void atax(int n, const double *a, const double *x, double *ax, double *y)
{
#pragma hicuda shape a[n][n] x[n] ax[n] y[n]
#pragma hicuda kernel atax
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        double sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
        ax[i] = sum;
    }
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        y[j] = 0;
        for (int i = 0; i < n; i++) y[j] += a[i * n + j] * ax[i];
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 200);
    double *a = random_numbers(n * n, 1), *x = random_numbers(n, 1);
    double *ax = random_numbers(n, 0), *y = random_numbers(n, 0);
    atax(n, a, x, ax, y);
    summarise("y", y, n);
}
