// Constant thread sizes whose product is over 1,024 are refused.
#include <stdio.h>

int main(void)
{
    static int m[128][64];
#pragma hicuda global alloc m[*][*] copyin
#pragma hicuda kernel crowded tblock(2) thread(33, 32) // expect: too-many-threads
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < 128; r++)
#pragma hicuda loop_partition over_thread
        for (int c = 0; c < 64; c++) m[r][c] += r + c;
#pragma hicuda kernel_end
#pragma hicuda global copyout m[*][*]
    printf("%d\n", m[127][63]);
    return 0;
}
