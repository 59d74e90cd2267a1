// ../heat3d.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void diffuse(int n, double u[n][n][n], double v[n][n][n])
{
#pragma hicuda kernel diffuse
#pragma hicuda loop_partition
    for (int i = 1; i < n - 1; i++)
#pragma hicuda loop_partition
        for (int j = 1; j < n - 1; j++)
#pragma hicuda loop_partition
            for (int k = 1; k < n - 1; k++) {
                double around = u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] +
                                u[i][j][k - 1] + u[i][j][k + 1];
                v[i][j][k] = u[i][j][k] + 0.125 * (around - 6 * u[i][j][k]);
            }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 24), steps = size_of(argc, argv, 2, 3);
    double(*u)[n][n] = random_numbers(n * n * n, 1), (*v)[n][n] = random_numbers(n * n * n, 1);
#pragma hicuda global alloc u[0:n-1][*][*] v[0:n-1][*][*] copyin
    for (int step = 0; step < steps; step++) {
        diffuse(n, u, v);
        diffuse(n, v, u);
    }
#pragma hicuda global copyout u[0:n-1][*][*]
    summarise("u", u, n * n * n);
}
