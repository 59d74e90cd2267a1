// Transfers large enough to be staged, of lengths and at offsets that divide into nothing.
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    long wrong = 0, lengths[] = {100000007, 8388609, 33554432, 9000001};
    for (int k = 0; k < 4; k++) {
        long n = lengths[k];
        unsigned char *v = malloc(n + 8);
        for (long i = 0; i < n + 8; i++) v[i] = i % 253;
#pragma hicuda global alloc v[3:n+2] copyin
#pragma hicuda kernel flip tblock(500) thread(256)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
        for (long i = 3; i < n + 3; i++) v[i] = ~v[i];
#pragma hicuda kernel_end
#pragma hicuda global copyout v[3:n+2]
        for (long i = 0; i < n + 8; i++) wrong += v[i] != (i % 253 ^ (i >= 3 && i < n + 3 ? 255 : 0));
        free(v);
    }
    printf("%ld wrong\n", wrong);
    return 0;
}
