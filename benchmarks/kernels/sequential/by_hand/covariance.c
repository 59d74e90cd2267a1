// ../covariance.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void covariance(int n, double data[n][n], double mean[n], double result[n][n])
{
    int i, j, k;
#pragma hicuda global alloc mean[*] result[*][*]
#pragma hicuda kernel covariance
#pragma hicuda loop_partition
    for (j = 0; j < n; j++) {
        mean[j] = 0;
        for (i = 0; i < n; i++) mean[j] += data[i][j];
        mean[j] /= n;
    }
#pragma hicuda loop_partition
    for (i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (j = 0; j < n; j++) data[i][j] -= mean[j];
#pragma hicuda loop_partition
    for (i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (j = i; j < n; j++) {
            result[i][j] = 0;
            for (k = 0; k < n; k++) result[i][j] += data[k][i] * data[k][j];
            result[i][j] /= n - 1;
            result[j][i] = result[i][j];
        }
#pragma hicuda kernel_end
#pragma hicuda global copyout result[*][*]
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 80);
    void *data = random_numbers(n * n, 1), *mean = random_numbers(n, 0), *result = random_numbers(n * n, 0);
    covariance(n, data, mean, result);
    summarise("covariance", result, n * n);
}
