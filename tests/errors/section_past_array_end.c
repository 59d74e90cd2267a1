// Bounds are inclusive, so a section from 0 to the array's length sticks out by one and draws a warning.
#include <stdio.h>

#define N 64

int main(void)
{
    int v[N] = {0};
#pragma hicuda global alloc v[0:N] copyin // expect: section-outside
#pragma hicuda kernel fill tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) v[i] += i;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[0:N-1]
    printf("%d\n", v[N - 1]);
    return 0;
}
