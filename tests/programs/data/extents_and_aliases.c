// Implicit copies of arrays that overlap, declared extents that follow a call, end pointers and null pointers.
#include <stdio.h>
#include <stdlib.h>

static int *table;
static int table_size = 12;
#pragma hicuda shape table[table_size]

static void add(int *into, const int *from, const int *bias, int n)
{
#pragma hicuda kernel add tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) into[i] += from[i] + (bias ? bias[i] : 0) + table[i % 12];
#pragma hicuda kernel_end
}

static void negate(int *p, int n)
{
#pragma hicuda global alloc p[*] copyin
    const int *end = p + n;
#pragma hicuda kernel negate tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < end - p; i++) p[i] = -p[i];
#pragma hicuda kernel_end
#pragma hicuda global copyout p[*]
#pragma hicuda global free p
}

static void pass_on(int n, int v[n]) { negate(v, n); }

static void clear_rows(float **rows, int height, unsigned width)
{
#pragma hicuda kernel rows tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < height; r++)
        for (unsigned c = 0; c < width; c++) rows[r][c] += r + c;
#pragma hicuda kernel_end
}

int main(void)
{
    int m[3][10], *heap = malloc(20 * sizeof *heap);
    unsigned none = 0;
    float one[3] = {1, 2, 3}, other[3] = {4, 5, 6}, *both[2] = {other, one}, **rows = both;
    table = malloc(table_size * sizeof *table);
    for (int i = 0; i < 30; i++) m[i / 10][i % 10] = heap[i % 20] = table[i % 12] = i * 7 % 13;
    add(m[0], m[1], NULL, 10);
    add(m[2], m[2], m[0], 10);
    negate(m[1], 10);
    negate(&m[0][0], 30);
    pass_on(7, heap);
#pragma hicuda shape heap[20] rows[2][3]
    add(heap + 10, heap, heap + 10, 10);
#pragma hicuda global alloc table[0:none-1] copyin
#pragma hicuda global free table
    clear_rows(rows, 2, 3);
    long sum = 0;
    for (int i = 0; i < 30; i++) sum += (i + 1L) * (m[i / 10][i % 10] + 100 * heap[i % 20]);
    printf("%ld %.0f %.0f\n", sum, one[2], other[1]);
    return 0;
}
