// Unsigned bounds and subscripts that rely on wrapping, and a spare thread dimension beside a histogram.
#include <limits.h>
#include <stdio.h>

enum { ROWS = 5, COLUMNS = 37 };
#define FIRST (UINT_MAX - 40)
static int in[ROWS * COLUMNS], out[ROWS * COLUMNS], bins[20];

static void add_one(int *element) { ++*element; }

static void shifted(int *from, int *to, unsigned back)
{
#pragma hicuda shape from[ROWS][COLUMNS] to[ROWS][COLUMNS]
#pragma hicuda kernel near_the_limit tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock
    for (int r = 0; r < ROWS; r++)
#pragma hicuda loop_partition over_thread
        for (unsigned c = FIRST; c < FIRST + COLUMNS; c++) {
#pragma hicuda shared alloc from[r][c - FIRST - 1:c - FIRST] to[r][c - FIRST] copyin
#pragma hicuda barrier
            to[r * COLUMNS + (c - FIRST)] += c > FIRST ? from[r * COLUMNS + (c - FIRST - 1)] : 0;
            add_one(r % 2 ? &to[r * COLUMNS + (c - FIRST)] : to + r * COLUMNS + (c - FIRST));
#pragma hicuda barrier
#pragma hicuda shared copyout to[r][c - FIRST]
#pragma hicuda barrier
#pragma hicuda shared remove from to
        }
#pragma hicuda kernel_end

#pragma hicuda kernel negative_offset tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int c = 2; c < COLUMNS; c++) {
        long at = c + back;
#pragma hicuda shared alloc from[1][at - 1:at] copyin
#pragma hicuda barrier
        to[c] += from[COLUMNS + (c + back)];
#pragma hicuda barrier
#pragma hicuda shared remove from
    }
#pragma hicuda kernel_end
}

static void boxes(int *from, int *to, int side)
{
#pragma hicuda shape from[side][side][side] to[side][side]
#pragma hicuda kernel three_dimensions tblock(1) thread(2, 4)
#pragma hicuda loop_partition over_thread
    for (int r = INT_MAX - 9; r < INT_MAX - 9 + side; r++)
#pragma hicuda loop_partition over_thread
        for (unsigned c = FIRST; c < FIRST + side; c++) {
            int row = r - (INT_MAX - 9);
#pragma hicuda shared alloc from[row][c - FIRST][0:1] copyin
#pragma hicuda barrier
            to[row * side + (c - FIRST)] += from[(row * side + (c - FIRST)) * side + 1];
#pragma hicuda barrier
#pragma hicuda shared remove from
        }
#pragma hicuda kernel_end
#pragma hicuda shape from[ROWS][COLUMNS]
#pragma hicuda kernel far_index tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int c = INT_MAX - 9; c < INT_MAX - 9 + side; c++) {
#pragma hicuda shared alloc from[1][2 * (c - (INT_MAX - 9))] copyin
#pragma hicuda barrier
        to[c - (INT_MAX - 9)] += from[COLUMNS + 2 * (c - (INT_MAX - 9))];
#pragma hicuda barrier
#pragma hicuda shared remove from
    }
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < ROWS * COLUMNS; i++) in[i] = i * i % 19;
    shifted(in, out, -2);
    boxes(in, out, 5);
#pragma hicuda kernel counted_once tblock(2) thread(8, 3)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: bins[*])
    for (int i = 0; i < ROWS * COLUMNS; i++) out[i] += 1, bins[in[i]]++;
#pragma hicuda kernel_end
    unsigned sum = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) sum = sum * 31 + out[i] + bins[i % 20];
    printf("%u\n", sum);
    return 0;
}
