// Work arrays stay private when the host replaces their values, or sequential code uses them first.
#include <stdio.h>
#include <string.h>

enum { N = 70, W = 6 };

double cleared[W];
static double copied[W], grid[2][W], left[W], right[W], helper[W], edged[W];
static const double first[W] = {1, 2, 3, 4, 5, 6};
static double out[N];

static void work(void)
{
#pragma hicuda kernel work
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        for (int k = 0; k < W; k++) cleared[k] = i + k;
        for (int k = 0; k < W; k++) copied[k] = cleared[W - 1 - k];
        for (int k = 0; k < W; k++) grid[0][k] = copied[k], grid[1][k] = k;
        for (int k = 0; k < W; k++) left[k] = grid[k % 2][k], right[k] = i;
        out[i] += left[i % W] * right[0];
    }
#pragma hicuda kernel_end
}

static double folded(int i)
{
    double sum = 0;
    for (int k = 0; k < W; k++) helper[k] = i + k;
    for (int k = 0; k < W; k++) sum += helper[k] * helper[W - 1 - k];
    return sum;
}

int main(void)
{
    work();
    memset(cleared, 0, sizeof cleared);
    memcpy(&copied[0], first, W * sizeof(double));
    for (int k = 0; k <= W - 1; k++)
        for (int row = 0; row < 2; row++) grid[row][k] = row + k;
    for (int k = 0; k < W; k++) left[k] = right[k] = k;
    printf("%g %g %g %g %g\n", cleared[1], copied[2], grid[1][3], left[4], right[5]);

#pragma hicuda kernel from_a_baseline
    const double baseline = folded(3);
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) out[i] += folded(i) - baseline;
#pragma hicuda kernel_end

#pragma hicuda kernel with_edges tblock(2) thread(16)
    edged[0] = 3;
    edged[W - 1] = 2 * edged[0];
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        for (int k = 1; k < W - 1; k++) edged[k] = i * k;
        for (int k = 0; k < W; k++) out[i] += edged[k] * k;
    }
#pragma hicuda kernel_end
    for (int i = 0; i < N; i++) printf("%g\n", out[i]);
    return 0;
}
