// Flat loops that split their index into coordinates. Rows may be short, and the last may be incomplete.
#include "arrays.h"

static int row_of(int i, int n) { return i / n; }

static void planes(int m, int n, int missing, int overlap)
{
    const int size = m * abs(n), count = size - missing, from = missing == 1 ? 3 : abs(n);
    ARRAY(float, a, size, 3);
    ARRAY(float, b, size, 5);
    ARRAY(unsigned char, bytes, size, 7);
    ARRAY(unsigned char, turned, size, 2);
    const float *source = overlap ? b : a;
    long total = 0;
#pragma hicuda shape a_block[a_length] b_block[b_length] bytes_block[bytes_length] turned_block[turned_length]
#pragma hicuda global alloc a_block[*] b_block[*] bytes_block[*] turned_block[*] copyin
#pragma hicuda kernel turn // runs: transposed thin vectors
#pragma hicuda loop_partition // applied: unflatten transpose
    for (int i = 0; i < count; i++) {
        int r = row_of(i, n), c = i % n;
        b[c * m + r] = a[i] + i % 7;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel by_subtraction // runs: thin
#pragma hicuda loop_partition reduction(+: total) // applied: unflatten pack
    for (long i = from; i <= count - 1; i++) {
        int r = i / n;
        long c = i - r * n;
        total += turned[i] = bytes[c * m + r] + r;
    }
#pragma hicuda kernel_end

    // Both arrays run down the columns, and they may be one.
#pragma hicuda kernel columns // runs: boxes
#pragma hicuda loop_partition // applied: unflatten
    for (int i = 0; i < count; i++) {
        if (i % 5 == 1) continue;
        b[i % n * m + i / n] = source[i % n * m + i / n] + 1;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout b_block[*] turned_block[*]
#pragma hicuda global free a_block b_block bytes_block turned_block
    SHOW(b);
    SHOW(turned);
    printf("%ld\n", total);
}

static void volumes(int l, int m, int n)
{
    const int plane = m * n, count = l * plane;
    ARRAY(double, a, count, 3);
    ARRAY(double, b, count + l * m, 5);
    int j, k;
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel peeled // runs: transposed
#pragma hicuda loop_partition // applied: unflatten
    for (size_t at = 0; at < count; at++) {
        size_t rest = at;
        k = rest % n;
        rest /= n;
        j = rest % m;
        rest /= m;
        b[(k * m + j) * l + rest] += a[at];
    }
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel by_planes // runs: transposed
#pragma hicuda loop_partition // applied: unflatten
    for (unsigned at = 0; at < count; at++) {
        unsigned i = at / plane, within = at - i * plane;
        b[i * plane + within % n * m + within / n] += a[at] + i;
    }
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel mixed // runs: transposed
#pragma hicuda loop_partition // applied: unflatten
    for (int at = 0; at < count; at++) b[at] += a[at / plane * plane + at % n * m + at / n % m];
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel batched // runs: thin
#pragma hicuda loop_partition // applied: unflatten
    for (int at = 0; at < plane / 32 * 32; at++)
#pragma hicuda loop_partition
        for (int i = 0; i < l; i++) b[i * plane + at] += a[i * plane + (at & 31) * (plane / 32) + (at >> 5)];
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel channels // runs: thin
#pragma hicuda loop_partition // applied: unflatten
    for (int at = 0; at < count / 2 * 2; at++) b[at % 2 * (count / 2) + at / 2] = a[at];
#pragma hicuda kernel_end
    SHOW(b);
    // Only where `l` divides `n` is the second remainder a coordinate.
#pragma hicuda kernel uneven
#pragma hicuda loop_partition // applied: unflatten
    for (int at = 0; at < plane * (l > 0); at++) b[at] += a[at % n % l * m + at / n];
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel product // runs: tiles
#pragma hicuda loop_partition // applied: unflatten
    for (int at = 0; at < l * m - 1; at++) {
        int r = at / m, c = at % m;
        for (int p = 0; p < n; p++) b[at] += a[r * n + p] * a[p * m + c];
    }
#pragma hicuda kernel_end
    SHOW(b);
}

int main(void)
{
    static const int flat[][3] = {{1, 1, 0},  {70, 131, 0}, {131, 72, 5}, {68, 72, 0}, {300, 3, 1},
                                  {0, 5, 0},  {4, 0, 0},    {3, 5, 40},   {9, -20, 2}, {1, 40, 3}};
    for (int s = 0; s < COUNT(flat); s++) planes(flat[s][0], flat[s][1], flat[s][2], s % 4 == 2);
    static const int deep[][3] = {{1, 1, 1}, {19, 17, 70}, {4, 66, 20}, {6, 5, 3}, {0, 3, 2}, {2, 0, 3}, {2, 3, 0}};
    for (int s = 0; s < COUNT(deep); s++) volumes(deep[s][0], deep[s][1], deep[s][2]);
    return 0;
}
