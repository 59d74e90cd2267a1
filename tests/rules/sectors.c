// Tiles that overlap so as to store whole sectors, and narrow elements that move in words.
// `skip` moves each array off its alignment. The sizes leave tiles inside, at the edges, and none at all.
#include "arrays.h"

static void turns(int m, int n, int skip)
{
    ARRAY(float, a, m * n + skip, 3);
    ARRAY(float, b, m * n + skip, 5);
    ARRAY(double, c, m * n + skip, 7);
    long long total = 0;
    a += skip, b += skip, c += skip;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length]
#pragma hicuda kernel two_ways // runs: transposed
#pragma hicuda loop_partition // applied: align-stores
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (unsigned j = 1; j < n; j++) {
            float value = a[i * n + j] + j % 3;
            b[j * m + i] = 2 * (c[i * n + j] = value) + i;
        }
#pragma hicuda kernel_end
    SHOW(b);
    SHOW(c);
#pragma hicuda kernel update // runs: transposed
#pragma hicuda loop_partition reduction(+: total) // applied: align-stores
    for (int i = m - 1; i >= 0; i--)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) total += (int)(c[i * n + j] += b[j * m + i]);
#pragma hicuda kernel_end
#pragma hicuda kernel two_updates // runs: transposed
#pragma hicuda loop_partition // refused: align-stores
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            b[j * m + i] += a[i * n + j];
            a[i * n + j] += 1;
        }
#pragma hicuda kernel_end
    printf("%lld\n", total);
    SHOW(a);
    SHOW(b);
    SHOW(c);
}

static void narrow(int m, int n, int skip)
{
    ARRAY(unsigned char, a, m * n + skip, 3);
    ARRAY(signed char, b, m * n + skip, 5);
    ARRAY(short, c, m * n + skip, 7);
    ARRAY(float, d, m * n + skip, 2);
    a += skip, b += skip, c += skip, d += skip;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length] d_block[d_length]
#pragma hicuda kernel bytes // runs: thin transposed
#pragma hicuda loop_partition // applied: pack // applied: align-stores
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) b[j * m + i] = a[i * n + j] - i % 5 + j % 7;
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel bytes_into_shorts // runs: transposed
#pragma hicuda loop_partition // applied: pack
    for (size_t i = 1; i < m; i++)
#pragma hicuda loop_partition
        for (size_t j = 2; j < n; j++) c[i * n + j] += b[j * m + i] * a[i * n + j - 1];
#pragma hicuda kernel_end
    SHOW(c);
#pragma hicuda kernel narrow_two_ways // runs: transposed
#pragma hicuda loop_partition // applied: pack // applied: align-stores
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) d[i * n + j] = b[j * m + i] = c[i * n + j] % 100;
#pragma hicuda kernel_end
    SHOW(b);
    SHOW(d);
#pragma hicuda kernel floats_into_bytes // runs: thin transposed
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) b[j * m + i] = d[i * n + j] * 0.5f + j % 3;
#pragma hicuda kernel_end
    SHOW(b);
#pragma hicuda kernel rotate_bytes // runs: thin transposed
#pragma hicuda loop_partition // applied: coalesce pack align-stores
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) a[j * m + m - 1 - i] = b[i * n + j];
#pragma hicuda kernel_end
    SHOW(a);
}

// Two images, between planes and interleaved channels. With a `gap`, their short rows do not adjoin.
static void channels(int m, int n, int skip, int gap)
{
    ARRAY(unsigned char, a, 2 * m * (n + gap) + skip, 3);
    ARRAY(short, b, 2 * m * n + skip, 5);
    ARRAY(float, c, 2 * m * n + skip, 7);
    long long total = 0;
    a += skip, b += skip, c += skip;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length]
#pragma hicuda kernel images // runs: thin transposed
#pragma hicuda loop_partition reduction(+: total) // applied: pack
    for (int image = 0; image < 2; image++)
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++)
#pragma hicuda loop_partition // applied: coalesce
            for (int j = n; j > 0; j--) {
                int at = (image * n + j - 1) * m + i, value = a[(image * m + i) * (n + gap) + j - 1] * b[at] + j;
                c[at] = value;
                total += value * (i % 3);
            }
#pragma hicuda kernel_end
    printf("%lld\n", total);
    SHOW(c);
}

// Each sum is halved, so that a change in the order of its terms would show.
static void scans(int m, int n, int skip)
{
    ARRAY(float, a, m * n + skip, 3);
    ARRAY(float, b, m * n + skip, 5);
    ARRAY(double, c, m * n + skip, 7);
    ARRAY(float, last, n, 2);
    a += skip, b += skip, c += skip;
#pragma hicuda shape a_block[a_length] b_block[b_length] c_block[c_length] last_block[last_length]
#pragma hicuda kernel down_columns // runs: strips
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = j;
        for (int i = 0; i < m; i++) { // applied: align-stores
            b[i * n + j] = sum = 0.5f * sum + a[i * n + j];
            c[(m - 1 - i) * n + j] = sum + i;
        }
        last[j] += sum;
    }
#pragma hicuda kernel_end
    SHOW(c);
    SHOW(last);
#pragma hicuda kernel in_place // runs: strips
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int i = 0; i < m; i++) b[i * n + j] = sum = 0.5f * sum + b[i * n + j]; // refused: align-stores
    }
#pragma hicuda kernel_end
#pragma hicuda kernel along_rows // runs: strips
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 0;
        for (int j = 1; j < n; j++) a[i * n + j] = sum = 0.5f * sum + b[i * n + j]; // applied: align-stores
    }
#pragma hicuda kernel_end
    SHOW(a);
    SHOW(b);
}

int main(void)
{
    static const int sizes[][3] = {{0, 5, 0},    {5, 0, 0},    {1, 1, 1},     {3, 300, 2},  {257, 18, 3},
                                   {256, 256, 0}, {32, 288, 1}, {259, 281, 0}, {489, 133, 5}};
    for (int n = 0; n < COUNT(sizes); n++) {
        turns(sizes[n][0], sizes[n][1], sizes[n][2]);
        narrow(sizes[n][0], sizes[n][1], sizes[n][2]);
        scans(sizes[n][0], sizes[n][1], sizes[n][2]);
        channels(sizes[n][0], sizes[n][1], sizes[n][2], n % 4 == 0);
    }
    // One short loop, with several tiles along the other.
    static const int thin[][2] = {{2, 9001}, {37, 1001}, {64, 544}};
    for (int n = 0; n < 2 * COUNT(thin); n++) {
        narrow(thin[n / 2][n % 2], thin[n / 2][!(n % 2)], n % 3);
        channels(thin[n / 2][n % 2], thin[n / 2][!(n % 2)], n % 3, 0);
    }
    return 0;
}
