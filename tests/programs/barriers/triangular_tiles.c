// Inner counts and tile bounds that differ between the threads of a block, or are known only in the kernel.
#include <stdio.h>

#define N 37

static int a[N][N], w[N], start[5] = {0, 3, 3, 20, N}, out[N][N], sums[N], segments[4];

int main(void)
{
    for (int i = 0; i < N; i++) {
        w[i] = i * 5 % 13;
        for (int j = 0; j < N; j++) a[i][j] = (i * 3 + j * j) % 17;
    }
#pragma hicuda global alloc a[*][*] w[*] start[*] out[*][*] sums[*] segments[*] copyin
#pragma hicuda kernel wedge tblock(2, 3) thread(4, 4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int j = i / 2; j <= i; j++) {
#pragma hicuda shared alloc a[i][j-1:j+1] copyin
#pragma hicuda shared alloc out[i][j]
#pragma hicuda barrier
            out[i][j] = a[i][j] + (j ? 2 * a[i][j - 1] : 0) + (j < N - 1 ? 3 * a[i][j + 1] : 0);
#pragma hicuda barrier
#pragma hicuda shared copyout out[i][j]
#pragma hicuda shared remove a out
        }
#pragma hicuda kernel_end
#pragma hicuda kernel prefixes tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc w[0:i] copyin
#pragma hicuda barrier
        for (int k = 0; k <= i; k++) sums[i] += w[k];
#pragma hicuda shared remove w
    }
#pragma hicuda kernel_end
#pragma hicuda kernel ragged tblock(3) thread(8)
#pragma hicuda loop_partition over_tblock
    for (int s = 0; s < 4; s++) {
        int from = start[s], to = start[s + 1];
#pragma hicuda shared alloc w[from:to-1] copyin
#pragma hicuda barrier
#pragma hicuda singular
        for (int k = from; k < to; k++) segments[s] += w[k];
#pragma hicuda singular_end
#pragma hicuda shared remove w
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*][*] sums[*] segments[*]
    long total = 0, prefixes = 0;
    for (int i = 0; i < N; i++) {
        prefixes += (i + 1L) * sums[i];
        for (int j = 0; j < N; j++) total += (i * N + j + 1L) * out[i][j];
    }
    printf("%ld %ld %d %d %d %d\n", total, prefixes, segments[0], segments[1], segments[2], segments[3]);
    return 0;
}
