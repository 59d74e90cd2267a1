// The body of a partitioned loop may not assign its index.
#include <stdio.h>

int main(void)
{
    int v[64] = {0};
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel skip tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) {
        v[i] += i;
        if (v[i] % 5 == 0) i = i + 2; // expect: index-assigned
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*]
    printf("%d\n", v[63]);
    return 0;
}
