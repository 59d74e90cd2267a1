// ../fdtd2d.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

#ifndef N
#define N 120
#endif

static double ex[N][N], ey[N][N], hz[N][N];

int main(int argc, char **argv)
{
    int steps = size_of(argc, argv, 1, 9);
    double *source = random_numbers(steps, 1);
#pragma hicuda shape source[steps]
#pragma hicuda kernel waves
    for (int t = 0; t < steps; t++) {
#pragma hicuda loop_partition
        for (int j = 0; j < N; j++) ey[0][j] = source[t];
#pragma hicuda loop_partition
        for (int i = 1; i < N; i++)
#pragma hicuda loop_partition
            for (int j = 0; j < N; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++)
#pragma hicuda loop_partition
            for (int j = 1; j < N; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
#pragma hicuda loop_partition
        for (int i = 0; i < N - 1; i++)
#pragma hicuda loop_partition
            for (int j = 0; j < N - 1; j++) hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
    }
#pragma hicuda kernel_end
    summarise("hz", hz, N * N);
}
