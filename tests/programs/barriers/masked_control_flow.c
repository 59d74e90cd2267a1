// Barriers inside every kind of statement, with a count that leaves threads idle.
// args: 45 3
#include <stdio.h>
#include <stdlib.h>

#define N 64

static int in[N], out[7][N], steps[N];

static int twice_after_barrier(int x, int early)
{
    if (early) return -x;
#pragma hicuda barrier
    return 2 * x;
}

int main(int argc, char **argv)
{
    int n = argc > 2 ? atoi(argv[1]) : 45, rounds = argc > 2 ? atoi(argv[2]) : 3;
    for (int i = 0; i < N; i++) in[i] = i * 7 % 11 + 1, steps[i] = i % 4;
#pragma hicuda global alloc in[0:n-1] steps[*] out[*][*] copyin
#pragma hicuda kernel flow tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) {
        int k = 0, quotient = 1000 / in[i];
        while (1) {
            if (k == rounds) break;
            k++;
            if (k == 2) continue;
#pragma hicuda barrier
            out[0][i] += k + quotient;
        }
        do {
#pragma hicuda barrier
            out[1][i] += k;
        } while (--k > 0);
        for (k = 0; k < steps[i]; k++) {
            if (in[i] == 3 + k) break;
            if (in[i] % 2) continue;
#pragma hicuda barrier
            out[2][i] += k + 1;
        }
        out[3][i] = k;
        switch (rounds) {
        case 2: out[4][i] += 1;
        case 3:
#pragma hicuda barrier
            out[4][i] += 10;
        default:
            out[4][i] += 100;
            break;
        case 4: out[4][i] += 1000;
        }
        if (in[i] > 5) {
#pragma hicuda barrier
            out[5][i] = twice_after_barrier(i, in[i] > 9);
        } else
            out[5][i] = in[i] > 2 && twice_after_barrier(i, 0) > 30;
        if (in[i] == 4) continue;
        if (in[i] == 5) continue;
        out[6][i] += 1;
#pragma hicuda barrier
        out[6][i] += 2;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*][*]
    for (int row = 0; row < 7; row++) {
        long sum = 0;
        for (int i = 0; i < N; i++) sum += (i + 1L) * out[row][i];
        printf("%ld\n", sum);
    }
    return 0;
}
// verify: its barriers are divergent, which the compiler copes with and `verify` reports
