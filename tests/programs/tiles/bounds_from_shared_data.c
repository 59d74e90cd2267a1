// A tile's bounds and flat subscripts come from a shared scalar and from another tile; a scratch array has a device copy.
#include <stdio.h>

static int data[6 * 10], where[6], out[6];

int main(void)
{
    int *rows = data, scratch[3];
    for (int k = 0; k < 60; k++) data[k] = k * k % 19;
#pragma hicuda shape rows[6][10]
#pragma hicuda global alloc rows[*][*] where[*] out[*] scratch[*] copyin
#pragma hicuda kernel chosen tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock
    for (int g = 0; g < 6; g++) {
        int last = 0;
#pragma hicuda shared alloc last
#pragma hicuda shared alloc where[g]
#pragma hicuda singular
        last = 4 + g;
        where[g] = g % 3;
#pragma hicuda singular_end
#pragma hicuda barrier
        int column = where[g];
#pragma hicuda shared alloc rows[g][where[g]:last] copyin
#pragma hicuda barrier
#pragma hicuda singular
        for (int c = column; c <= last; c++) out[g] += (c + 1) * rows[g * 10 + c] + rows[g * 10 + column];
#pragma hicuda singular_end
#pragma hicuda shared remove rows where last
    }
#pragma hicuda kernel_end
#pragma hicuda kernel private_scratch tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int g = 0; g < 6; g++) {
        for (int k = 0; k < 3; k++) scratch[k] = out[g] + k;
#pragma hicuda barrier
        out[g] = scratch[g % 3];
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*]
#pragma hicuda global free scratch
    for (int g = 0; g < 6; g++) printf("%d\n", out[g]);
    return 0;
}
