// Sequential loops around parallel ones. products.c has the usual cases.
#include <stdio.h>

enum { MOST = 2048 };
static int a[MOST], b[MOST], c[MOST];

static void report(const char *name)
{
    unsigned sum = 0;
    for (int i = 0; i < MOST; i++) sum = sum * 31 + b[i] * 7 + c[i], b[i] = i % 9, c[i] = i % 4;
    printf("%s %u\n", name, sum);
}

static void sparse(int m, int n, const int *x, int *z)
{
#pragma hicuda shape x[MOST] z[MOST]
#pragma hicuda kernel sparse
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int weight = 1;
        for (int j = 0; j < n; j++) z[i * n + j] -= weight;
        for (int k = 0; k < n; k++) { // applied: interchange
            if (x[i * n + k] % 3 == 0) continue;
            if (x[i * n + k] == 22) break;
            int step = k + x[i * n + k] % 4;
            for (int l = 0; l < n; l++) {
                if (l == k) continue;
                z[i * n + l] = z[i * n + l] * 3 % 101 + step * weight;
            }
        }
    }
#pragma hicuda kernel_end
    report("sparse");
}

static void near_misses(int m, int n)
{
#pragma hicuda kernel near_misses
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int t = 0; t < m % 4; t++) { // refused: interchange
            for (int j = 1; j < n; j++) b[i * n + j] = c[i * n + j - 1] + t;
            for (int j = 1; j < n; j++) c[i * n + j] = b[i * n + j] * 2;
        }
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
        for (int t = 0; t < m; t++) { // refused: interchange
            c[i] += t;
            for (int j = 0; j < n; j++) b[i * n + j] += t;
        }
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        int count = 0;
        for (int t = 0; t < m; t++) { // refused: interchange
            count += a[t];
            for (int j = 0; j < n; j++) b[i * n + j] ^= t;
        }
        c[i] = count;
    }
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) b[i * n + j] %= 7; // refused: interchange
        int scale = i + 1;
        for (int j = 0; j < n; j++) b[i * n + j] += scale * a[j];
        c[i] += scale;
    }
#pragma hicuda kernel_end
    report("near_misses");
}

int main(void)
{
    static const int sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {3, 4}, {19, 37}};
    for (int i = 0; i < MOST; i++) a[i] = i * 37 % 23;
    for (int s = 0; s < 5; s++) {
        int m = sizes[s][0], n = sizes[s][1];
        sparse(m, n, a, c), sparse(m, n, c, c), near_misses(m, n);
    }
    return 0;
}
