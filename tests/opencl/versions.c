// Nests whose best versions need large blocks, shared memory, and barriers under conditions.
#include <stdio.h>

#define N 200

static float a[N][N], b[N][N];
static int counts[3000];

int main(void)
{
    float total = 0;
    int check = 0;
    for (int i = 0; i < N * N; i++) a[i / N][i % N] = i % 13;
#pragma hicuda kernel turn
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < N; j++) b[i][j] = a[j][i];
#pragma hicuda kernel_end
#pragma hicuda kernel add
#pragma hicuda loop_partition reduction(+: total, counts[0:2999])
    for (int i = 0; i < N * N; i++) total += b[i / N][i % N] * (i % 3), counts[i * 7 % 3000]++;
#pragma hicuda kernel_end
    for (int i = 0; i < 3000; i++) check += counts[i] * i;
    printf("%.0f %d\n", total, check);
    return 0;
}
