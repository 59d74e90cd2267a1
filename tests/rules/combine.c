// Atomic updates whose results are unused.
#include "arrays.h"

static struct { int count; float largest; } summary;
static unsigned char few[5];
static int table[4][10];

static void scalars(int m, int n, const int *a, int *y)
{
    long total = 3;
#pragma hicuda global alloc total copyin
#pragma hicuda kernel scalars
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
#pragma hicuda atomic
        y[1] -= 2; // applied: combine
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float value = a[i * n + j];
#pragma hicuda atomic
            total += a[i * n + j]; // applied: combine
            if (value < 4) continue;
#pragma hicuda atomic
            if (value > summary.largest) summary.largest = value;
#pragma hicuda atomic
            summary.count++;
#pragma hicuda atomic
            y[0] ^= i + j;
        }
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout total
    printf("%ld\n", total);
}

static void margins(int m, int n, const int *a, int *y, float *z)
{
#pragma hicuda kernel margins // runs: groups
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
#pragma hicuda atomic
            y[i / 2] += a[i * n + j] % 5; // applied: combine
#pragma hicuda atomic
            z[j] += 1;
        }
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) // applied: find-parallel
            if (j % 3 != 1) {
                float value = a[i * n + j];
#pragma hicuda atomic
                if (z[j] >= value) z[j] = value; // applied: combine
            }
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
#pragma hicuda loop_partition
        for (int j = 0; j < i % 7 * n / 7; j++)
#pragma hicuda atomic
            y[a[i] % 3] += j; // applied: combine
    }
#pragma hicuda kernel_end
}

static void histograms(int n, int spread, const int *a, int *y, float *z)
{
#pragma hicuda kernel histograms
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        int value = a[i] % 13;
#pragma hicuda atomic
        y[value * spread - 3]++; // applied: combine
#pragma hicuda atomic
        y[-1] += 2;
#pragma hicuda atomic
        few[value % 5] += 7; // applied: combine
#pragma hicuda atomic
        table[i % 4][value % 10] |= i; // applied: combine
    }
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
#pragma hicuda atomic
        z[i * 4097 % (12 * spread + 1)] += a[i] % 4; // applied: combine
#pragma hicuda kernel_end
}

static void near_misses(int n, const int *a, int *y, int *x)
{
#pragma hicuda kernel near_misses
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
#pragma hicuda atomic
        y[i] += a[i]; // refused: combine
        x[i] = y[i];
    }
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        int own = i + a[i] / 1000;
#pragma hicuda atomic
        y[own] += 3; // refused: combine
#pragma hicuda atomic
        y[own] *= 2;
    }
#pragma hicuda kernel_end
}

// Where `y` is `seen`, an iteration reads what it has just added.
static void overlapping(int m, int n, int *y, const int *seen, int *x)
{
#pragma hicuda kernel overlapping
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
#pragma hicuda atomic
            y[i]++; // applied: combine
            x[i * n + j] = seen[i];
        }
#pragma hicuda kernel_end
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {3, 4}, {37, 70}, {2, 2500}};
#pragma hicuda global alloc summary few[*] table[*][*] copyin
    for (int s = 0; s < COUNT(sizes); s++) {
        int m = sizes[s][0], n = sizes[s][1], most = m * n + m + n + 2;
        ARRAY(int, a, most, 1);
        ARRAY(int, x, most, 4);
        ARRAY(int, y, most + 13000, 2);
        ARRAY(float, z, most + 13000, 3);
#pragma hicuda global alloc a_block[0:a_length-1] x_block[0:x_length-1] y_block[0:y_length-1] z_block[0:z_length-1] copyin
        scalars(m, n, a, y), margins(m, n, a, y, z), near_misses(n, a, y, x);
        histograms(m * n, 1, a, y, z), histograms(m * n, 1024, a, y, z), scalars(m, n, x + 2, x);
        overlapping(m, n, y, a, x), overlapping(m, n, y, y, x);
#pragma hicuda global copyout x_block[0:x_length-1] y_block[0:y_length-1] z_block[0:z_length-1]
#pragma hicuda global free a_block x_block y_block z_block
        SHOW(x);
        SHOW(y);
        SHOW(z);
    }
#pragma hicuda global copyout summary few[*] table[*][*]
    printf("%d %g\n", summary.count, summary.largest);
    for (int k = 0; k < 40; k++) printf("%d %d\n", few[k % 5], table[k / 10][k % 10]);
    return 0;
}
