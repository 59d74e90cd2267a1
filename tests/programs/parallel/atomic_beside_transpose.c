// An atomic in a nest whose arrays run in different directions.
#include <stdio.h>

enum { N = 40 };
static int in[N][N], rows[N][N], columns[N][N], seen[3];

int main(void)
{
    for (int k = 0; k < N * N; k++) in[k / N][k % N] = k * k % 11;
#pragma hicuda kernel both_ways
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < N; j++) {
#pragma hicuda atomic
            seen[in[i][j] % 3] |= 1 << in[j][i];
            rows[i][j] = in[j][i];
            columns[j][i] = in[i][j] + 1;
        }
#pragma hicuda kernel_end
    printf("%d %d %d %d\n", seen[0], seen[2], rows[3][38], columns[39][4]);
    return 0;
}
