// A tile that is written through other pointers, by callees and by memcpy, and rows that are passed to a callee.
#include <stdio.h>
#include <string.h>

#define ROWS 11
#define COLS 6

struct point { short x; int y[2]; };

static int m[ROWS][COLS], weights[COLS] = {3, 1, 4, 1, 5, 9}, sums[ROWS];
static struct point points[ROWS];

static void scale(int *begin, const int *end)
{
    for (int *p = begin; p < end; p++) *p *= weights[p - begin];
}

static int row_sum(const int *row)
{
    int sum = 0;
#pragma hicuda shared alloc row[*] copyin
#pragma hicuda barrier
    for (int c = 0; c < COLS; c++) sum += (c + 1) * row[c];
#pragma hicuda shared remove row
    return sum;
}

static void load(const int *table)
{
#pragma hicuda shared alloc table[0:COLS-1] copyin
#pragma hicuda barrier
}

static void unload(const int *same)
{
#pragma hicuda barrier
#pragma hicuda shared remove same
}

int main(void)
{
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLS; c++) m[r][c] = r * 7 % 5 + c;
#pragma hicuda global alloc m[*][*] weights[*] sums[*] points[*] copyin
#pragma hicuda kernel written tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < ROWS; r++) {
        load(weights);
#pragma hicuda shared alloc m[r][*] points[r] copyin
#pragma hicuda barrier
        scale(m[r], m[r] + COLS);
        int *row = m[r];
        row[1] += row[0] + weights[r % COLS];
        memcpy(points[r].y, &m[r][1], sizeof points[r].y);
        struct point *own = &points[r];
        own->x = own->y[1] + m[r][5];
#pragma hicuda barrier
#pragma hicuda shared copyout m[r][*] points[r]
#pragma hicuda shared remove m points
        unload(weights);
    }
#pragma hicuda kernel_end
#pragma hicuda kernel rows tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < ROWS; r++) sums[r] = row_sum(m[r]) + 1000 * row_sum(m[ROWS - 1 - r]);
#pragma hicuda kernel_end
#pragma hicuda global copyout sums[*] points[*]
    for (int r = 0; r < ROWS; r++) printf("%d %d %d\n", sums[r], points[r].x, points[r].y[0]);
    return 0;
}
