// A kernel may not write what was put in constant memory.
#include <stdio.h>

int main(void)
{
    int table[64] = {1, 2, 3}, out[64] = {0};
#pragma hicuda constant copyin table[*]
#pragma hicuda global alloc out[*] copyin
#pragma hicuda kernel consume tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 64; i++) {
        out[i] += table[i];
        table[i] = 0; // expect: writes-constant
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*]
#pragma hicuda constant remove table
    printf("%d\n", out[2]);
    return 0;
}
