// A flat subscript whose constant part wraps around in 64 bits, as does its tile's section.
#include <stdio.h>

#define FIRST 9223372036854775805u

int main(void)
{
    static int block[4 * 27], sums[13];
    int *m = block;
    for (int n = 0; n < 4 * 27; n++) m[n] = n * n % 31;
#pragma hicuda shape m[4][27]
#pragma hicuda kernel columns tblock(13) thread(2)
#pragma hicuda loop_partition over_tblock
    for (size_t i = FIRST + 1; i < FIRST + 13; i++) {
        long column = 2 * (i - FIRST) + 1;
        int sum = 0;
#pragma hicuda shared alloc m[0:3][column - 1:column] copyin
#pragma hicuda barrier
        for (int row = 0; row < 4; row++) sum += m[row * 27 + (2 * (i - FIRST) + 1)];
#pragma hicuda barrier
#pragma hicuda shared remove m
        sums[i - FIRST] = sum;
    }
#pragma hicuda kernel_end
    for (int n = 0; n < 13; n++) printf("%d\n", sums[n]);
    return 0;
}
