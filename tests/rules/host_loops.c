// Ordinary loops around a region's partitioned loops.
#include "arrays.h"

static void columns(int m, int n, int pitch, const int *a, int *y, int *out)
{
    int i, j, weight;
#pragma hicuda kernel columns // runs: strips
    for (i = 0; i < m; i++) { // applied: interchange
        weight = i % 3;
        if (a[i] == 5) continue;
#pragma hicuda loop_partition
        for (j = 0; j < n; j++) y[j] = y[j] % 1000 + weight * a[i * n + j];
    }
    out[0] = i;
    for (i = m - 1; i > 0; i -= 2) // applied: interchange
#pragma hicuda loop_partition
        for (j = 0; j < n; j++) y[j] ^= a[i * n + j] + j;
    out[1] = i;
    for (i = 1; i < m; i++) // applied: find-parallel
#pragma hicuda loop_partition
        for (j = 0; j < n; j++) y[i * pitch + j] = (y[i * pitch + j] * 3 + i) % 100;
    for (i = 1; i < m; i++) // applied: interchange
#pragma hicuda loop_partition
        for (j = 0; j < n; j++) y[i * n + j] = y[(i - 1) * n + j] + a[i * n + j];
#pragma hicuda kernel_end
}

static void product(int m, int n, const int *a, const int *b, int *c)
{
#pragma hicuda kernel product // runs: tiles
    for (int k = 0; k < m; k++) // applied: interchange
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
            for (int j = 0; j < n; j++) c[i * n + j] += a[i * m + k] * b[k * n + j];
#pragma hicuda kernel_end
}

static void pointwise(int steps, int n, int *u, int *v)
{
#pragma hicuda kernel pointwise
    for (int t = 0; t < steps; t++) { // applied: interchange
#pragma hicuda loop_partition
        for (int i = 0; i < n; i++) u[i] = (u[i] + v[i] * t) % 50;
#pragma hicuda loop_partition
        for (int i = 0; i < n; i++) v[i] = (v[i] + u[i]) % 7;
    }
#pragma hicuda kernel_end
}

static void rows(int m, int n, const int *a, int *y)
{
#pragma hicuda kernel rows // runs: groups
    for (int i = 0; i < m; i++) { // applied: find-parallel
        int sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i * n + j];
        y[i] = sum % 11;
    }
#pragma hicuda kernel_end
}

static void near_misses(int m, int n, int *u, int *v)
{
#pragma hicuda kernel near_misses
    for (int t = 1; t < m; t++) // refused: interchange
#pragma hicuda loop_partition
        for (int j = 1; j < n; j++) u[t * n + j] += u[(t - 1) * n + j - 1] % 5;
    int last = 0;
    for (int t = 0; t < m; t++) { // refused: interchange
        last = 2 * t;
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) v[j] += last;
    }
    for (int t = 0; t < m; t++) { // refused: interchange
        int pivot = v[0] % 3;
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) v[j] += pivot + last;
    }
#pragma hicuda kernel_end
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {3, 4}, {37, 70}};
    for (int s = 0; s < COUNT(sizes); s++) {
        int m = sizes[s][0], n = sizes[s][1], most = m * (m + n) + n + 2;
        ARRAY(int, a, most, 1);
        ARRAY(int, b, most, 2);
        ARRAY(int, c, most, 3);
#pragma hicuda global alloc a_block[0:a_length-1] b_block[0:b_length-1] c_block[0:c_length-1] copyin
        columns(m, n, n, a, b, c), product(m, n, a, b, c), pointwise(m, n, b, c), rows(m, n, b, a);
        // Passes meet where rows or arrays overlap, though the iterations of each do not.
        columns(m, n, n / 2, a, b, c + 2), columns(m, n, n, b, b, c + 4), pointwise(m, n, c, c);
        if (n > 1) rows(m, n, a, a + n);
        near_misses(m, n, b, c);
#pragma hicuda global copyout a_block[0:a_length-1] b_block[0:b_length-1] c_block[0:c_length-1]
#pragma hicuda global free a_block b_block c_block
        SHOW(a);
        SHOW(b);
        SHOW(c);
    }
    return 0;
}
