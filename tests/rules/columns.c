// Sums down few columns, down more, and down many, which take strips of three depths.
#include "arrays.h"

static void sums(int m, int n)
{
    ARRAY(float, a, m * n, 3);
    ARRAY(float, b, m * n, 5);
    ARRAY(float, weight, m, 7);
#pragma hicuda shape a_block[a_length] b_block[b_length] weight_block[weight_length]
#pragma hicuda kernel sums // runs: strips
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = j % 5;
        for (int i = 0; i < m; i++) b[i * n + j] = sum = 0.5f * sum + a[i * n + j] * weight[i]; // applied: stage
    }
#pragma hicuda kernel_end
    SHOW(b);
}

int main(void)
{
    static const int sizes[][2] = {{0, 40}, {40, 0}, {1, 1}, {351, 64}, {192, 131}, {9, 11001}, {35, 20011}};
    for (int n = 0; n < COUNT(sizes); n++) sums(sizes[n][0], sizes[n][1]);
    return 0;
}
