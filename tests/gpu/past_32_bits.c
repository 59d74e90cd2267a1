// An array of more than 2^32 elements.
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    size_t n = ((size_t)1 << 32) + 1000003, wrong = 0;
    unsigned char *v = malloc(n);
    if (!v) return fprintf(stderr, "the host is out of memory\n"), 2;
    for (size_t i = 0; i < n; i++) v[i] = i >> 25;
#pragma hicuda global alloc v[0:n-1] copyin
#pragma hicuda kernel each tblock((n + 255) / 256) thread(256)
#pragma hicuda loop_partition over_tblock over_thread
    for (size_t i = 0; i < n; i++) v[i] += i % 251;
#pragma hicuda kernel_end
#pragma hicuda kernel tiled tblock(2000) thread(512)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (long i = n - 1; i >= 0; i--) {
#pragma hicuda shared alloc v[i] copyin
#pragma hicuda barrier
        v[i] += i >> 31;
#pragma hicuda barrier
#pragma hicuda shared copyout v[i]
#pragma hicuda shared remove v
    }
#pragma hicuda kernel_end
#pragma hicuda kernel block_each tblock(n) thread(1)
#pragma hicuda loop_partition over_tblock
    for (size_t i = 0; i < n; i++) v[i] ^= i >> 30;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[0:n-1]
    for (size_t i = 0; i < n; i++) wrong += v[i] != (unsigned char)(((i >> 25) + i % 251 + (i >> 31)) ^ i >> 30);
    printf("%zu of %zu wrong\n", wrong, n);
    return 0;
}
