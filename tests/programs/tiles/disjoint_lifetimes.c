// Three tiles of 100,000 bytes, which together exceed any block's shared memory, and with no barrier between them.
#include <stdio.h>

#define TABLE 25000
#define N 100

static int first[TABLE], second[TABLE], third[TABLE], out[N];

int main(void)
{
    for (int k = 0; k < TABLE; k++) first[k] = k * 13 % 701, second[k] = k * 29 % 311, third[k] = k % 97;
#pragma hicuda global alloc first[*] second[*] third[*] out[*] copyin
#pragma hicuda kernel lookups tblock(1) thread(64)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc first[*] copyin
#pragma hicuda barrier
        int found = first[i * 577 % TABLE];
#pragma hicuda shared remove first
#pragma hicuda shared alloc second[*] copyin
#pragma hicuda barrier
        found += 1000 * second[TABLE - 1 - 9 * found];
#pragma hicuda shared remove second
#pragma hicuda shared alloc third[*] copyin
#pragma hicuda barrier
        out[i] = found + third[found % TABLE];
#pragma hicuda shared remove third
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*]
    long sum = 0;
    for (int i = 0; i < N; i++) sum += (i + 1L) * out[i];
    printf("%ld\n", sum);
    return 0;
}
// opencl: promise of more than 32 KiB for tiles
