// Directives in the wrong place: global in a kernel, barrier in a singular region.
#include <stdio.h>

int main(void)
{
    int v[64] = {0};
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel downloads tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) v[i] += i;
#pragma hicuda global copyout v[*] // expect: misplaced
#pragma hicuda kernel_end

#pragma hicuda kernel alone tblock(1) thread(32)
#pragma hicuda singular
    v[0] += 1;
#pragma hicuda barrier // expect: misplaced
    v[1] += v[0];
#pragma hicuda singular_end
#pragma hicuda kernel_end

#pragma hicuda global copyout v[*]
    printf("%d\n", v[1]);
    return 0;
}
