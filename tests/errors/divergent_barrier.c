// A barrier that only the even threads of a block would reach is refused.
#include <stdio.h>

int main(void)
{
    int v[64] = {0};
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel evens tblock(1) thread(64)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 64; i++) {
        v[i] += i;
        if (i % 2 == 0) {
#pragma hicuda barrier // expect: divergent-barrier
            v[i] *= 2;
        }
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*]
    printf("%d\n", v[62]);
    return 0;
}
