// A clause that the language does not have is refused, not ignored.
#include <stdio.h>

int main(void)
{
    int v[64] = {0};
#pragma hicuda global alloc v[*] copyin
#pragma hicuda kernel fill tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread vectorize(4) // expect: unknown-word
    for (int i = 0; i < 64; i++) v[i] += i;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*]
    printf("%d\n", v[63]);
    return 0;
}
