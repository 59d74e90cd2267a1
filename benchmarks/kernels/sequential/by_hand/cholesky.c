// ../cholesky.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

#include <math.h>

static void cholesky(int n, double *a)
{
#pragma hicuda shape a[n][n]
#pragma hicuda kernel cholesky
    for (int j = 0; j < n; j++) {
        double pivot = a[j * n + j];
#pragma hicuda loop_partition reduction(+: pivot)
        for (int k = 0; k < j; k++) pivot -= a[j * n + k] * a[j * n + k];
        a[j * n + j] = sqrt(pivot);
#pragma hicuda loop_partition
        for (int i = j + 1; i < n; i++) {
            double sum = a[i * n + j];
#pragma hicuda loop_partition reduction(+: sum)
            for (int k = 0; k < j; k++) sum -= a[i * n + k] * a[j * n + k];
            a[i * n + j] = sum / a[j * n + j];
        }
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 70);
    double *a = random_numbers(n * n, 1);
    // With this diagonal, the matrix that the lower triangle stands for is positive definite.
    for (double *diagonal = a; diagonal < a + n * n; diagonal += n + 1) *diagonal += n;
    cholesky(n, a);
    summarise("l", a, n * n);
}
