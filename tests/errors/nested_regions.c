// A kernel region may not begin inside another.
#include <stdio.h>

int main(void)
{
    int a[64] = {0}, b[64] = {0};
#pragma hicuda global alloc a[*] b[*] copyin
#pragma hicuda kernel outer tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) a[i] += i;
#pragma hicuda kernel inner tblock(2) thread(32) // expect: nested-kernel
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) b[i] += i;
#pragma hicuda kernel_end
#pragma hicuda kernel_end
#pragma hicuda global copyout a[*] b[*]
    printf("%d %d\n", a[63], b[63]);
    return 0;
}
