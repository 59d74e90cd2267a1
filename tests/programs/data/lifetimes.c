// A copy ends with its heap block, also on realloc, and with the scope of a parameter or a loop's own variable.
#include <stdio.h>
#include <stdlib.h>

static long doubled(int *v, int n)
{
#pragma hicuda shape v[n]
#pragma hicuda kernel twice tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) v[i] *= 2;
#pragma hicuda kernel_end
    long sum = 0;
    for (int i = 0; i < n; i++) sum += (i + 1L) * v[i];
    return sum;
}

static int offset_by(int amount, int upload)
{
    int result[1];
    if (upload) {
#pragma hicuda constant copyin amount
    }
#pragma hicuda kernel one tblock(1) thread(1)
    result[0] = amount + 1;
#pragma hicuda kernel_end
    return result[0];
}

int main(void)
{
    for (int round = 0; round < 4; round++) {
        int *v = malloc(40 * sizeof *v);
#pragma hicuda global alloc v[5:29]
#pragma hicuda constant copyin round
        if (round % 2) {
            free(v);
            v = malloc(40 * sizeof *v);
        } else
            v = realloc(v, 30 * sizeof *v);
        for (int i = 0; i < 30; i++) v[i] = i + round;
        printf("%ld %d\n", doubled(v, 30), offset_by(10 * round, round % 2 == 0));
        free(v);
    }
    return 0;
}
