// Launches sized from the loop's own bounds: exactly, rounded up, too small, and past 65,535 along y and z.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int rounded_up(int n, int each) { return (n + each - 1) / each; }

static void fill(int planes, int rows, unsigned columns, int width)
{
    int count = planes * rows * columns, blocks = rounded_up(rows, 2);
    int *v = calloc(count + 1, sizeof *v);
#pragma hicuda global alloc v[0:count] copyin
#pragma hicuda kernel covered tblock(planes, blocks, ceil(columns / 4.0)) thread(2, 4)
#pragma hicuda loop_partition over_tblock
    for (int p = 0; p < planes; p++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int r = 0; r < rows; r++)
#pragma hicuda loop_partition over_tblock over_thread
            for (unsigned c = 0; c < columns; c++) v[(p * rows + r) * columns + c] += p % 7 + r % 5 + c + 1;
#pragma hicuda kernel_end
#pragma hicuda kernel short_of_blocks tblock(count / width / 2 + 1) thread(width)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (int i = 0; i < count; i++) v[i] += i % 3;
#pragma hicuda kernel_end
#pragma hicuda kernel with_barrier tblock((count - 1) / width + 1) thread(width)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 1; i <= count; i++) {
#pragma hicuda barrier
        v[i] += 2;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout v[0:count]
    long sum = 0;
    for (int i = 0; i <= count; i++) sum += (i % 1000 + 1L) * v[i];
    printf("%ld\n", sum);
    free(v);
}

int main(void)
{
    fill(3, 8, 16, 32);
    fill(2, 7, 9, 5);
    fill(66000, 1, 2, 64);
    fill(1, 132001, 1, 100);
    fill(0, 4, 4, 8);
    return 0;
}
