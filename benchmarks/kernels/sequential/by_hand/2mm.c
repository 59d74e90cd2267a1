// ../2mm.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void multiply(int n, double a[n][n], double b[n][n], double product[n][n])
{
#pragma hicuda kernel multiply
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            product[i][j] = 0;
            for (int k = 0; k < n; k++) product[i][j] += a[i][k] * b[k][j];
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 70);
    double(*a)[n] = random_numbers(n * n, 1), (*b)[n] = random_numbers(n * n, 1);
    double(*c)[n] = random_numbers(n * n, 1), (*ab)[n] = malloc(n * sizeof *ab), (*d)[n] = malloc(n * sizeof *d);
#pragma hicuda global alloc ab[0:n-1][*] d[0:n-1][*]
    multiply(n, a, b, ab);
    multiply(n, ab, c, d);
#pragma hicuda global copyout d[0:n-1][*]
    summarise("d", d, n * n);
}
