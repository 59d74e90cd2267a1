// Subscripts that wrap around, are clamped or are tested at the edges of a nest.
#include "arrays.h"

static int clamped(int x, int length)
{
    if (x < 0) return 0;
    if (x >= length) return length - 1;
    return x;
}

static void planes(int m, int n, const float *a, float *b)
{
#pragma hicuda kernel periodic // runs: vectors boxes plain
#pragma hicuda loop_partition // applied: peel
    for (int i = 0; i < m; i++) {
        int up = i + 1, down = (i - 1 + m) % m;
        if (up == m) up = 0;
#pragma hicuda loop_partition
        for (int j = 0; j <= n - 1; j++) {
            int left = j - 3;
            left += left < 0 ? 3 * n : 0;
            b[i * n + j] += a[up * n + j] - 2 * a[down * n + j] + 3 * a[i * n + (j + 2) % n] + a[i * n + left % n];
        }
    }
#pragma hicuda kernel_end
#pragma hicuda kernel clamping // runs: vectors
#pragma hicuda loop_partition // applied: peel
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int u = -1; u <= 2; u++) sum += (u + 2) * a[clamped(i + u, m) * n + clamped(j - u, n)];
            b[i * n + j] -= sum;
        }
#pragma hicuda kernel_end
    float total = 0;
#pragma hicuda kernel padded
#pragma hicuda loop_partition reduction(+: total) // applied: peel
    for (long i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (long j = 0; j < n; j++)
            for (int u = -1; u <= 1; u++)
                for (int v = -1; v <= 1; v++) {
                    if (i + u < 0 || i + u >= m || j + v < 0 || j + v >= n) continue;
                    total += a[(i + u) * n + j + v] * (u - v);
                }
#pragma hicuda kernel_end
    printf("total %.1f\n", total);
}

static void flat(size_t m, size_t n, size_t length, const float *a, float *b)
{
#pragma hicuda kernel flat // runs: vectors
#pragma hicuda loop_partition // applied: peel
    for (size_t at = 0; at < m * n; at++) {
        size_t i = at / n, j = at % n;
        b[at] += a[(i + m - 1) % m * n + j] - a[i * n + (j - 1 < n ? j - 1 : 1 % n)] + at % 3;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel ring
#pragma hicuda loop_partition // applied: peel
    for (unsigned at = 1; at < length; at++) {
        // These change far from either end, or wrap around their type, so they stay.
        unsigned char low = at;
        b[at] += a[(at + 9) % length] + a[at < 40 ? at : 0] + a[low < at ? low : 0] + a[(at + length - 2) % length];
    }
#pragma hicuda kernel_end
}

static void volume(int m, int n, const float *a, float *b)
{
#pragma hicuda kernel volume
#pragma hicuda loop_partition // applied: peel // refused: vectorise
    for (int z = 0; z < 40; z++)
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
            for (int j = 0; j < n; j++)
                b[(z * m + i) * n + j] += a[((z + 39) % 40 * m + i) * n + j] + 2 * a[(z * m + (i + 1) % m) * n + j]
                                          - a[(z * m + i) * n + (j + 1) % n];
#pragma hicuda kernel_end
}

int main(void)
{
    static const int sizes[][2] = {{0, 70}, {70, 0}, {1, 1}, {5, 70}, {64, 64}, {67, 131}, {63, 300}};
    for (int s = 0; s < COUNT(sizes); s++) {
        int m = sizes[s][0], n = sizes[s][1];
        ARRAY(float, a, 40 * m * n, 1);
        ARRAY(float, b, 40 * m * n, 2);
#pragma hicuda global alloc a_block[0:a_length-1] b_block[0:b_length-1] copyin
        planes(m, n, a, b), flat(m, n, m * n / 2, a, b), volume(m, n, a, b);
        planes(m, n, a, a + m * n);
#pragma hicuda global copyout a_block[0:a_length-1] b_block[0:b_length-1]
#pragma hicuda global free a_block b_block
        SHOW(a);
        SHOW(b);
    }
    return 0;
}
