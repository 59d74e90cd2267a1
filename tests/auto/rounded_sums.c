// Floating sums in another order: long, cancelling, into an element and into bins.
#include <stdio.h>

#define N 200000

static float x[N], totals[2], bins[4];

static float sum_of(const float *v, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++) sum += v[i]; // divided
    return sum;
}

int main(void)
{
    for (int i = 0; i < N; i++) x[i] = (i < N / 2 ? 1.1f : -1.1f) + i % 7 * 0.001f;
#pragma hicuda kernel sums auto
    float sum = sum_of(x, N);
    for (int i = 0; i < N; i++) totals[1] += x[i];         // divided
    for (int i = 0; i < N; i++) bins[i * 7 % 4] += x[i];   // divided
#pragma hicuda kernel_end
    printf("%d %d %d\n", sum > 0, totals[1] > 0, bins[0] > 0);
    return 0;
}
