// Each usual way to write a matrix product gets tiles.
#include <stdio.h>

enum { SIDE = 40 };
static float a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < SIDE * SIDE; i++) sum = sum * 31 + (int)c[i], c[i] = i % 5;
    printf("%s %u\n", name, sum);
}

static void into_c(int m, int n, int k, const float *x, const float *y, float *z)
{
#pragma hicuda shape x[SIDE * SIDE] y[SIDE * SIDE] z[SIDE * SIDE]
#pragma hicuda kernel into_c // runs: tiles
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) // applied: find-parallel
            for (int p = 0; p < k; p++) // applied: stage
                z[i * n + j] += x[i * k + p] * y[p * n + j]; // applied: accumulate
#pragma hicuda kernel_end
    report("into_c");
}

static void polybench(int m, int n, int k, float beta, float x[m][k], float y[k][n], float z[m][n])
{
    int i, j, p;
    float t;
#pragma hicuda kernel polybench // runs: tiles
#pragma hicuda loop_partition
    for (i = 0; i < m; i++) {
        for (j = 0; j < n; j++) z[i][j] *= beta;
        for (p = 0; p < k; p++) { // applied: interchange
            t = 2 * x[i][p];
            for (j = 0; j < n; j++) z[i][j] += t * y[p][j]; // applied: accumulate
        }
    }
#pragma hicuda kernel_end
    report("polybench");
}

static size_t at(size_t row, size_t column, size_t length) { return row + column * length; }

// By columns, with a leading dimension, and with the rows' loop the inner one.
static void blas(size_t m, size_t n, size_t k, size_t ld, float beta)
{
#pragma hicuda kernel blas // runs: tiles
#pragma hicuda loop_partition
    for (size_t j = 0; j < n; j++) {
        float *column = c + j * ld;
#pragma hicuda loop_partition
        for (size_t i = 0; i < m; i++)
            if (beta == 0) column[i] = 0;
            else column[i] *= beta;
        for (size_t p = 0; p < k; p++) // applied: interchange
#pragma hicuda loop_partition
            for (size_t i = 0; i < m; i++) column[i] += a[at(i, p, ld)] * b[at(p, j, ld)]; // applied: accumulate
    }
#pragma hicuda kernel_end
    report("blas");
}

int main(void)
{
    static const int sizes[][3] = {{1, 1, 1}, {3, 2, 9}, {19, 37, 21}, {0, 5, 2}, {4, 0, 2}, {4, 5, 0}};
    for (int i = 0; i < SIDE * SIDE; i++) a[i] = i * 37 % 7, b[i] = i * 11 % 5;
    for (int s = 0; s < 6; s++) {
        int m = sizes[s][0], n = sizes[s][1], k = sizes[s][2];
        into_c(m, n, k, a, b, c), blas(m, n, k, SIDE, s % 2 * 3);
        if (m && n && k) polybench(m, n, k, 3, (void *)a, (void *)b, (void *)c);
    }
    // Each row of the result is an operand of its own.
    into_c(3, 3, 3, c, b, c);
    return 0;
}
