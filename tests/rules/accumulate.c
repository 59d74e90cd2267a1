// Elements that an inner loop updates, and those that must stay in memory.
#include <stdio.h>

enum { MOST = 2048 };
static int a[MOST], b[MOST], starts[64];
static struct { int x, y; } forces[64];

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < MOST; i++) sum = sum * 31 + b[i] + forces[i % 64].x * forces[i % 64].y, b[i] = i % 9;
    printf("%s %u\n", name, sum);
}

static void updates(int m, int n)
{
#pragma hicuda kernel updates
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        forces[i].x = 0;
        for (int j = 0; j < n; j++) {
            if (j != i) forces[i].x += a[j] - a[i]; // applied: accumulate
            forces[i].y ^= a[j] + forces[i].x; // applied: accumulate
            if (a[i + j] < b[i]) b[i] = a[i + j]; // applied: accumulate
        }
        forces[i].y %= 7;
        for (int k = starts[i]; k < starts[i + 1]; k++) b[64 + i] += a[k]; // applied: accumulate
        for (int k = i + 1; --k > 0;) b[128 + i] += a[k]; // refused: accumulate
    }
#pragma hicuda kernel_end
    report("updates");
}

// Only one iteration writes the element, so the others must not store what they have not changed.
static void one_writer(int m, int n)
{
#pragma hicuda kernel one_writer
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < (i == 2) * n; j++) b[0] += j; // applied: accumulate
        for (int j = 0; j < n; j++)
            if (i == 1) b[1] += j; // refused: accumulate
    }
#pragma hicuda kernel_end
    report("one_writer");
}

static void eliminate(int n)
{
#pragma hicuda kernel eliminate
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition
        for (int j = i; j < n; j++) {
            for (int k = 0; k < i; k++) b[i * n + j] -= b[i * n + k] * b[k * n + j]; // applied: accumulate
            b[i * n + j] %= 5;
            for (int k = 0; k <= i; k++) b[i * n + j] += b[k * n + j] % 3; // refused: accumulate
        }
#pragma hicuda kernel_end
    report("eliminate");
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {3, 4}, {19, 37}};
    for (int i = 0; i < MOST; i++) a[i] = i * 37 % 23, starts[i % 64] = i % 64 / 2 * 3;
    for (int s = 0; s < 5; s++) {
        int m = sizes[s][0], n = sizes[s][1];
        updates(m, n), one_writer(m, n), eliminate(m);
    }
    return 0;
}
