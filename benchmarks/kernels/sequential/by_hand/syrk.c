// ../syrk.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void syrk(int n, double alpha, const double *a, double beta, double *c)
{
#pragma hicuda shape a[n][n] c[n][n]
#pragma hicuda kernel syrk
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = 0; j <= i; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * a[j * n + k];
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 90);
    double *a = random_numbers(n * n, 1), *c = random_numbers(n * n, 1);
    syrk(n, 1.5, a, 0.5, c);
    summarise("c", c, n * n);
}
