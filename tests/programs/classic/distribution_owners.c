// Which thread gets which iteration: each iteration records the first one that its thread ran.
// verify: no, since the output shows which thread ran each iteration
// stdout: 0 1 0 1 0 1 0 1 0 1 0 1 0 1
// stdout: 0 0 0 0 0 5 5 5 5 5 10 10 10 10
// stdout: 0 1 0 1 0 5 6 5 6 5 10 11 10 11
// stdout: 0 1 2 0 1 2 0 1 2 0 1 2 0 1
// stdout: 0 1 2 3 4 5 0 1 2 3 4 5 0 1
#include <stdio.h>

#define N 14

int main(void)
{
    int owner[5][N], first;
#pragma hicuda global alloc owner[*][*]
#pragma hicuda kernel threads tblock(1) thread(2)
    first = -1;
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) { if (first < 0) first = i; owner[0][i] = first; }
#pragma hicuda kernel_end
#pragma hicuda kernel chunks tblock(3) thread(1)
    first = -1;
#pragma hicuda loop_partition over_tblock
    for (int i = 0; i < N; i++) { if (first < 0) first = i; owner[1][i] = first; }
#pragma hicuda kernel_end
#pragma hicuda kernel chunks_of_threads tblock(3) thread(2)
    first = -1;
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) { if (first < 0) first = i; owner[2][i] = first; }
#pragma hicuda kernel_end
#pragma hicuda kernel rounds tblock(3) thread(1)
    first = -1;
#pragma hicuda loop_partition over_tblock(CYCLIC)
    for (int i = 0; i < N; i++) { if (first < 0) first = i; owner[3][i] = first; }
#pragma hicuda kernel_end
#pragma hicuda kernel rounds_of_threads tblock(3) thread(2)
    first = -1;
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int i = 0; i < N; i++) { if (first < 0) first = i; owner[4][i] = first; }
#pragma hicuda kernel_end
#pragma hicuda global copyout owner[*][*]
#pragma hicuda global free owner

    for (int d = 0; d < 5; d++)
        for (int i = 0; i < N; i++) printf("%d%c", owner[d][i], i == N - 1 ? '\n' : ' ');
    return 0;
}
