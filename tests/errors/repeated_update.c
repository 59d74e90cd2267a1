// An update of device memory outside every partitioned loop is repeated by all threads and draws a warning.
#include <stdio.h>

int main(void)
{
    int v[64] = {0}, calls[1] = {0};
#pragma hicuda global alloc v[*] calls[*] copyin
#pragma hicuda kernel fill tblock(2) thread(32)
    calls[0] += 1; // expect: repeated-update
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) v[i] += i;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*] calls[*]
    printf("%d %d\n", v[63], calls[0]);
    return 0;
}
