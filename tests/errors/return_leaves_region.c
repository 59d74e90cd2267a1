// A return may not cross the edge of a kernel region.
#include <stdio.h>

static int v[64];

static void fill(int n)
{
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel ramp tblock(2) thread(32)
    if (n > 64) return; // expect: crosses-edge
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) v[i] += i;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*]
#pragma hicuda global free v
}

int main(void)
{
    fill(64);
    printf("%d\n", v[63]);
    return 0;
}
