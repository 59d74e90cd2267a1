// Heat spreading through a plate: a time loop on the host, with the data left on the device.
// Run it with `hicupy run heat.c -- SIDE STEPS`, or build it with plain cc.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 250, steps = argc > 2 ? atoi(argv[2]) : 100;
    if (n < 3 || n > 30000) return fprintf(stderr, "the side is 3 to 30000\n"), 2;
    float *now = calloc(n * n, sizeof *now), *next = calloc(n * n, sizeof *next);
    if (!now || !next) return fprintf(stderr, "out of memory\n"), 1;
    for (int x = 0; x < n; x++) now[x] = next[x] = 100;

#pragma hicuda shape now[n][n] next[n][n]
#pragma hicuda global alloc now[*][*] next[*][*] copyin
    for (int step = 0; step < steps; step++) {
#pragma hicuda kernel spread
#pragma hicuda loop_partition
        for (int y = 1; y < n - 1; y++)
#pragma hicuda loop_partition
            for (int x = 1; x < n - 1; x++) {
                int at = y * n + x;
                next[at] = 0.25f * (now[at - n] + now[at + n] + now[at - 1] + now[at + 1]);
            }
#pragma hicuda kernel_end
        float *old = now;
        now = next;
        next = old;
    }
#pragma hicuda global copyout now[*][*]
#pragma hicuda global free now next

    double heat = 0;
    for (int at = 0; at < n * n; at++) heat += now[at];
    printf("after %d steps: mean %.4f, one row in %.4f\n", steps, heat / n / n, now[n + n / 2]);
    free(now);
    free(next);
    return 0;
}
