// copyout leaves the gaps between sections alone; variables of the region are shared with their values.
// args: 3
#include <stdio.h>
#include <stdlib.h>

#define N 29

static int strided[3 * N], diagonal[N][N], stepped[N], skipped[N], totals[4], tail[4][5];

static long weigh(const int *v, int n)
{
    long sum = 0;
    for (int i = 0; i < n; i++) sum += (i + 1L) * v[i];
    return sum;
}

int main(int argc, char **argv)
{
    int step = argc > 1 ? atoi(argv[1]) : 3, scratch[8];
    for (int i = 0; i < N; i++) strided[3 * i + 2] = diagonal[i][N / 2] = stepped[i] = skipped[i] = 100 + i;
#pragma hicuda global alloc strided[*] diagonal[*][*] stepped[*] skipped[*] totals[*] tail[*][*] copyin
#pragma hicuda kernel gaps tblock(2) thread(4, 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc strided[3*i:3*i+1] diagonal[i][i] skipped[i]
#pragma hicuda singular
        strided[3 * i] = strided[3 * i + 1] = diagonal[i][i] = i + 1;
        if (i % 5) skipped[i] = -i;
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda shared copyout strided[3*i:3*i+1] diagonal[i][i]
        if (i % 5 == 0) continue;
#pragma hicuda shared copyout skipped[i]
#pragma hicuda shared remove strided diagonal skipped
    }
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int i = N - 1; i >= 0; i -= step) {
#pragma hicuda shared alloc stepped[i]
#pragma hicuda singular
        stepped[i] = 7 * i;
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda shared copyout stepped[i]
#pragma hicuda shared remove stepped
    }
#pragma hicuda kernel_end
#pragma hicuda kernel privates tblock(3) thread(8)
#pragma hicuda loop_partition over_tblock
    for (int g = 0; g < 4; g++) {
        int total = 10 * g, part[8] = {1, 2, 3};
#pragma hicuda shared alloc total
#pragma hicuda shared alloc part[*] scratch[*]
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < 8; t++) part[t] += t * g, scratch[t] = t + g;
#pragma hicuda barrier
#pragma hicuda singular
        for (int t = 0; t < 8; t++) total += part[t] * scratch[7 - t];
        totals[g] = total;
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < 5; t++) tail[g][t] = total + t;
#pragma hicuda shared remove total part scratch
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout strided[*] diagonal[*][*] stepped[*] skipped[*] totals[*] tail[*][*]
    printf("%ld %ld %ld %ld\n", weigh(strided, 3 * N), weigh(diagonal[0], N * N), weigh(stepped, N), weigh(skipped, N));
    printf("%ld %ld\n", weigh(totals, 4), weigh(tail[0], 20));
    return 0;
}
