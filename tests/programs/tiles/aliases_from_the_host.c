// Pointers that the host has aimed at a tiled array reach the tile. Every thread makes a repeated plain store.
#include <stdio.h>

int main(void)
{
    int a[64], b[64], r[8], *whole = a, *half = &whole[32];
    for (int i = 0; i < 64; i++) a[i] = i * i + 1;
#pragma hicuda global alloc a[*] copyin
#pragma hicuda global alloc b[*] r[*]
#pragma hicuda kernel aliased tblock(1) thread(8)
#pragma hicuda shared alloc a[*] copyin
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 32; i++) whole[i] += 1, half[i] += a[i];
#pragma hicuda barrier
#pragma hicuda shared copyout a[*]
#pragma hicuda shared remove a
#pragma hicuda kernel_end

#pragma hicuda kernel stored_by_all tblock(2) thread(256)
#pragma hicuda loop_partition over_tblock
    for (int i = 0; i < 8; i++) r[i] = a[i * 8] * 2;
#pragma hicuda loop_partition over_tblock
    for (int i = 0; i < 8; i++)
#pragma hicuda loop_partition over_thread
        for (int j = 0; j < 8; j++) b[i * 8 + j] = r[i] + j;
#pragma hicuda kernel_end
#pragma hicuda global copyout a[*] b[*]
#pragma hicuda global free a b r
    for (int i = 0; i < 64; i += 7) printf("%d %d\n", a[i], b[i]);
    return 0;
}
