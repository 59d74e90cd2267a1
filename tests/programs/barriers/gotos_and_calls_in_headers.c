// Gotos around barriers and tiles, barriers reached from a loop's header, and a tile removed after its loop.
#include <stdio.h>

#define N 21

static int in[N + 3], out[4][N];

static int goes_on(int round, int limit)
{
#pragma hicuda barrier
    return round < limit;
}

int main(void)
{
    for (int i = 0; i < N + 3; i++) in[i] = i * 5 % 7;
#pragma hicuda global alloc in[*] out[*][*] copyin
#pragma hicuda kernel jumps tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int k = 0;
    again:
#pragma hicuda shared alloc in[i+k] copyin
#pragma hicuda barrier
        if (in[i + k] == 3) goto skipped;
        int doubled = 2 * in[i + k];
        if (doubled > 8) goto done;
        out[0][i] += doubled;
    skipped:
        out[0][i] += 100;
    done:
#pragma hicuda shared remove in
        if (++k < 3) goto again;
        for (k = 0; goes_on(k, in[i] % 3); k++) {
            if (k == 1) continue;
            out[1][i] += k + 1;
        }
        for (k = 0; k < 2; k++) {
#pragma hicuda shared alloc in[i:i+k] copyin
#pragma hicuda barrier
            out[2][i] += in[i + k];
        }
#pragma hicuda shared remove in
    }
#pragma hicuda kernel_end
#pragma hicuda kernel no_barrier tblock(1) thread(8)
    if (in[1] == 0) goto end;
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) out[3][i] = i;
end:
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*][*]
    for (int i = 0; i < N; i++) printf("%d %d %d %d\n", out[0][i], out[1][i], out[2][i], out[3][i]);
    return 0;
}
// verify: its barriers are divergent, which the compiler copes with and `verify` reports
