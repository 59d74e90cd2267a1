// ../gramschmidt.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

#include <math.h>

static void orthogonalise(int m, int n, double a[m][n], double r[n][n])
{
#pragma hicuda kernel orthogonalise
    for (int k = 0; k < n; k++) {
        double norm = 0;
#pragma hicuda loop_partition reduction(+: norm)
        for (int i = 0; i < m; i++) norm += a[i][k] * a[i][k];
        r[k][k] = sqrt(norm);
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) a[i][k] /= r[k][k];
#pragma hicuda loop_partition
        for (int j = k + 1; j < n; j++) {
            r[k][j] = 0;
            for (int i = 0; i < m; i++) r[k][j] += a[i][k] * a[i][j];
        }
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
            for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * r[k][j];
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 30);
    void *a = random_numbers(2 * n * n, 1), *r = random_numbers(n * n, 0);
    orthogonalise(2 * n, n, a, r);
    summarise("q", a, 2 * n * n);
    summarise("r", r, n * n);
}
