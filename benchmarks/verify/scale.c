// Relaxes the last WINDOW elements of two arrays of COUNT floats, LAUNCHES times.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 4) return fputs("usage: scale COUNT WINDOW LAUNCHES\n", stderr), 2;
    long count = atol(argv[1]), window = atol(argv[2]), launches = atol(argv[3]);
    float *source = malloc(count * sizeof *source), *state = calloc(count, sizeof *state);
    if (!source || !state) return fputs("out of memory\n", stderr), 2;
    for (long i = 0; i < count; i++) source[i] = i % 13;
#pragma hicuda global alloc source[0:count-1] state[0:count-1] copyin
    for (long launch = 0; launch < launches; launch++) {
#pragma hicuda kernel relax
#pragma hicuda loop_partition
        for (long i = count - window; i < count; i++) state[i] = 0.5f * (state[i] + source[i]);
#pragma hicuda kernel_end
    }
#pragma hicuda global copyout state[0:count-1]
    printf("%f\n", state[count - 1]);
}
