// y = A^T (A x), in one pass over A.
#include "data.h"

static void atax(int n, const double *a, const double *x, double *ax, double *y)
{
    for (int j = 0; j < n; j++) y[j] = 0;
    for (int i = 0; i < n; i++) {
        ax[i] = 0;
        for (int j = 0; j < n; j++) ax[i] += a[i * n + j] * x[j];
        for (int j = 0; j < n; j++) y[j] += a[i * n + j] * ax[i];
    }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 200);
    double *a = random_numbers(n * n, 1), *x = random_numbers(n, 1);
    double *ax = random_numbers(n, 0), *y = random_numbers(n, 0);
    atax(n, a, x, ax, y);
    summarise("y", y, n);
}
