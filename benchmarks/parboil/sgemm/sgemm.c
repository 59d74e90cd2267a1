// Parboil's sgemm: C = alpha A B + beta C in column-major order, with B given transposed.
#include "matrices.h"

static void sgemm(int m, int n, int k, float alpha, const float *a, const float *bt, float beta, float *c)
{
#pragma hicuda shape a[k][m] bt[k][n] c[n][m]
#pragma hicuda kernel sgemm
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++)
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) {
            float sum = 0;
            for (int p = 0; p < k; p++) sum += a[p * m + i] * bt[p * n + j];
            c[j * m + i] = alpha * sum + beta * c[j * m + i];
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv) { return run(argc, argv, sgemm, 1, 1); }
