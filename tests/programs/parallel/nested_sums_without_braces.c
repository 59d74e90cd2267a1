// Both loops end with the same statement, and each has a floating-point sum of its own.
#include <stdio.h>

enum { N = 60 };
static double a[N][N], rows[N];

int main(void)
{
    double total = 0;
    for (int i = 0; i < N; i++) a[i][i] = a[i][0] = i;
#pragma hicuda kernel sums
#pragma hicuda loop_partition reduction(+: total)
    for (int i = 0; i < N; i++)
#pragma hicuda loop_partition reduction(+: rows[i])
        for (int j = 0; j < N; j++) { rows[i] += a[i][j]; total += a[i][j]; }
#pragma hicuda kernel_end
    printf("%g %g\n", rows[7], total);
    return 0;
}
