// Versions that only `fill-device` chooses. Sums down few columns, more and many take strips of five shapes.
#include "../arrays.h"

static void sums(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, b, m * n, 5);
    ARRAY(float, weight, m, 7);
#pragma hicuda shape a_block[a_length] b_block[b_length] weight_block[weight_length]
#pragma hicuda kernel sums
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = j % 5;
        for (int i = 0; i < m; i++) b[i * n + j] = sum = 0.5f * sum + a[i * n + j] * weight[i];
    }
#pragma hicuda kernel_end
    SHOW(b);
}

static void totals(int m, int n)
{
    ARRAY(double, a, m * n, 3);
    ARRAY(double, total, n, 5);
#pragma hicuda shape a_block[a_length] total_block[total_length]
#pragma hicuda kernel totals
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) total[j] = 0.5 * total[j] + a[i * n + j];
#pragma hicuda kernel_end
    SHOW(total);
}

static void row_totals(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, total, n, 5);
#pragma hicuda shape a_block[a_length] total_block[total_length]
#pragma hicuda kernel row_totals
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) total[i] = 0.5f * total[i] + a[i * m + j] / (1 << i % 3);
#pragma hicuda kernel_end
    SHOW(total);
}

static void with_terms(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, b, m * n, 5);
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel with_terms
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = 0, scale = 1 << j % 3;
        for (int i = 0; i < m; i++) b[i * n + j] = sum += a[i * n + j] / scale;
    }
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        float sum = 0, scale = 1 << i % 3;
        for (int j = 0; j < m; j++) b[i * m + j] += sum += a[i * m + j] / scale;
    }
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < m; j++) sum += a[i * m + j];
        b[i] += sum;
    }
#pragma hicuda kernel_end
    SHOW(b);
}

// Short rows with gaps between them take neither thin tiles nor stores in words.
static void into_columns(int m, int n)
{
    ARRAY(unsigned char, a, m * n, 3);
    ARRAY(unsigned char, b, n * (m + 2), 5);
#pragma hicuda shape a_block[a_length] b_block[b_length]
#pragma hicuda kernel into_columns
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) b[j * (m + 2) + i] = a[i * n + j] + i % 3;
#pragma hicuda kernel_end
    SHOW(b);
}

int main(void)
{
    static const int sizes[][2] = {{0, 40}, {40, 0}, {1, 1}, {351, 64}, {192, 131}, {447, 37}, {70, 4001}, {101, 5003}, {9, 11001}, {35, 20011}};
    for (int n = 0; n < COUNT(sizes); n++) sums(sizes[n][0], sizes[n][1]), totals(sizes[n][0], sizes[n][1]);
    row_totals(256, 16), row_totals(777, 45), with_terms(139, 7001);
    into_columns(37, 301);
    into_columns(100, 259);
    into_columns(229400, 129); // so many tiles in a row that they run downwards first
    return 0;
}
