// ../gemm.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void gemm(int n, double alpha, const double *a, const double *b, double beta, double *c)
{
#pragma hicuda shape a[n][n] b[n][n] c[n][n]
#pragma hicuda kernel gemm
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) c[i * n + j] *= beta;
        for (int k = 0; k < n; k++)
#pragma hicuda loop_partition
            for (int j = 0; j < n; j++) c[i * n + j] += alpha * a[i * n + k] * b[k * n + j];
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 90);
    double *a = random_numbers(n * n, 1), *b = random_numbers(n * n, 1), *c = random_numbers(n * n, 1);
    gemm(n, 1.5, a, b, 0.5, c);
    summarise("c", c, n * n);
}
