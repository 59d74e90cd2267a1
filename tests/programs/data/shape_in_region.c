// A region is no scope, so a shape in it still holds afterwards.
#include <stdio.h>

static void twice(int *p, int n)
{
#pragma hicuda global alloc p[0:n - 1] copyin
#pragma hicuda kernel first tblock(1) thread(4)
    int *tail = p + 1;
#pragma hicuda shape p[n] tail[n - 1]
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < n - 1; i++) tail[i] += i;
#pragma hicuda kernel_end
#pragma hicuda global copyout p[*]
#pragma hicuda global free p
#pragma hicuda kernel second
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) p[i] *= 2;
#pragma hicuda kernel_end
}

int main(void)
{
    int v[6] = {1, 2, 3, 4, 5, 6};
    twice(v, 6);
    printf("%d %d\n", v[0], v[5]);
    return 0;
}
