// A second nested over_thread loop finds no thread dimension left.
#include <stdio.h>

int main(void)
{
    static int m[64][64];
#pragma hicuda global alloc m[*][*] copyin
#pragma hicuda kernel flat tblock(2, 2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < 64; r++)
#pragma hicuda loop_partition over_tblock over_thread // expect: out-of-dimensions
        for (int c = 0; c < 64; c++) m[r][c] += r + c;
#pragma hicuda kernel_end
#pragma hicuda global copyout m[*][*]
    printf("%d\n", m[63][63]);
    return 0;
}
