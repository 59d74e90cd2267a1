// Loops that are parallel only once they are split, turned inside out, or given their own scratch space.
#include <stdio.h>

#define N 70
#define M 45

static int m[N][M], x[M], y[M], r[N], q[N], f[N], g[N], scratch[M], bins[4][8];

static unsigned hash(const void *array, int bytes)
{
    unsigned value = 0;
    for (int i = 0; i < bytes; i++) value = value * 31 + ((const unsigned char *)array)[i];
    return value;
}

#define SHOW(array) printf(#array " %u\n", hash(array, sizeof array))

// With a width past M, the rows run into each other.
static void fixed_rows(int rows, int width, int grid[N][M])
{
#pragma hicuda kernel fixed_rows auto
    for (int i = 0; i < rows; i++)                                            // divided
        for (int j = 0; j < width; j++) grid[i][j] = (grid[i][j] * 3 + i) % 29; // divided
#pragma hicuda kernel_end
    SHOW(m);
}

int main(void)
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < M; j++) m[i][j] = (i * j + 3) % 11, x[j] = j % 5, r[i] = i % 7;

#pragma hicuda kernel both_products auto
    for (int i = 0; i < N; i++) { // divided
        q[i] = 0;
        for (int j = 0; j < M; j++) { // divided
            y[j] += r[i] * m[i][j];
            q[i] += m[i][j] * x[j];
        }
    }
#pragma hicuda kernel_end
    SHOW(y), SHOW(q);

#pragma hicuda kernel down_columns auto
    for (int i = 1; i < N; i++)                                       // sequential: 'm[
        for (int j = 0; j < M; j++) m[i][j] = (m[i][j] + m[i - 1][j]) % 13; // divided
#pragma hicuda kernel_end
    SHOW(m);

#pragma hicuda kernel skewed auto
    for (int i = 1; i < N; i++)                                                 // sequential: 'm[
        for (int j = 0; j < M - 1; j++) m[i][j] = (m[i][j] + m[i - 1][j + 1]) % 17; // divided
#pragma hicuda kernel_end
    SHOW(m);

#pragma hicuda kernel forwards auto
    for (int i = 1; i < N; i++) { // divided
        f[i] = r[i] + i;
        g[i] = f[i - 1] * 2;
    }
#pragma hicuda kernel_end
    SHOW(g);

#pragma hicuda kernel backwards auto
    for (int i = 1; i < N; i++) { // sequential: for another value of 'i'
        f[i] = g[i - 1] % 100 + i;
        g[i] = f[i] * 2;
    }
#pragma hicuda kernel_end
    SHOW(g);

#pragma hicuda kernel reversed_rows auto
    for (int i = 0; i < N; i++) { // divided
        for (int j = 0; j < M; j++) scratch[j] = m[i][M - 1 - j];
        for (int j = 0; j < M; j++) m[i][j] += scratch[j];
    }
#pragma hicuda kernel_end
    SHOW(m), SHOW(scratch);

#pragma hicuda kernel not_scratch auto
    for (int i = 0; i < N; i++)
        for (int j = 0; j < M; j++) scratch[j] = (m[i][j] + scratch[j] * 2) % 101; // divided
#pragma hicuda kernel_end
    SHOW(scratch);

#pragma hicuda kernel substitution auto
    for (int i = 0; i < M; i++) {                          // sequential: 'x[
        for (int j = 0; j < i; j++) x[i] -= m[i][j] * x[j]; // divided
        x[i] %= 19;
    }
#pragma hicuda kernel_end
    SHOW(x);

#pragma hicuda kernel by_rows auto
    for (int i = 0; i < M; i++) { // divided
        for (int j = 0; j < i; j++) {
            for (int k = 0; k < j; k++) m[i][j] += m[i][k] * m[j][k];
            m[i][j] = (m[i][j] + m[j][j]) % 31;
        }
        for (int k = 0; k < i; k++) m[i][i] += m[i][k] * m[i][k];
        m[i][i] %= 37;
    }
    for (int i = 0; i < M; i++) // divided
        for (int j = 0; j <= i; j++) {
            int sum = m[i][j];
            for (int k = 0; k < j; k++) sum += m[i][k] * m[j][k];
            if (i == j)
                m[i][i] = sum % 41;
            else
                m[i][j] = (sum + m[j][j]) % 43;
        }
    for (int i = 0; i < M; i++) // sequential: 'm[
        for (int j = 0; j < i; j++) {
            for (int k = 0; k < j; k++) m[i][j] += m[i][k];
            m[i][j] = (m[i][j] + m[j + 1][j + 1] + m[j + 2][j + 1]) % 31;
        }
#pragma hicuda kernel_end
    SHOW(m);

#pragma hicuda kernel counts auto
    for (int i = 0; i < N; i++)                                    // divided
        for (int j = 0; j < M; j++) bins[m[i][j] % 4][m[i][j] % 7]++; // divided
#pragma hicuda kernel_end
    SHOW(bins);

#pragma hicuda kernel wavefront auto
    for (int i = 1; i < N; i++)                                                  // sequential: 'm[
        for (int j = 1; j < M; j++) m[i][j] = (m[i - 1][j] + m[i][j - 1] * 3) % 23; // sequential: 'm[
#pragma hicuda kernel_end
    SHOW(m);
    fixed_rows(N, M, m), fixed_rows(9, M + 1, m);
    return 0;
}
