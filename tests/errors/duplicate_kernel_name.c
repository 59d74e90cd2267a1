// Two kernels of one file may not have the same name; the second is the one refused.
#include <stdio.h>

int main(void)
{
    int v[64] = {0};
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel update tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) v[i] += i;
#pragma hicuda kernel_end
#pragma hicuda kernel update tblock(4) thread(16) // expect: duplicate-kernel
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) v[i] *= 3;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*]
    printf("%d\n", v[63]);
    return 0;
}
