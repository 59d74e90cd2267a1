// The same C written directly in partitioned loops, where barriers make the compiler restructure it.
#include <complex.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define N 10

typedef struct { int id; unsigned kind : 3, level : 5; union { float weight; unsigned bits; }; } Item;
typedef struct { const char *name; int (*apply)(int); } Rule;
enum state { IDLE, BUSY = 4 };

static int negated(int x) { return -x; }
static int doubled(int x) { return 2 * x; }
static const Rule rules[] = {{"negate", negated}, {"double", doubled}};
static const char *labels[] = {"low", "high"};

static float complex turned(int n)
{
    static const float complex turns[] = {1, I, -1, -I};
    return turns[n % 4];
}

static void by_rows(int rows, int columns, float *flat, double grid[rows][columns])
{
    typedef double Row[columns];
    Row *last = grid + rows - 1;
#pragma hicuda global alloc flat[0:rows*columns-1] grid[*][*] copyin
#pragma hicuda kernel rows tblock(2) thread(3)
#pragma hicuda loop_partition over_tblock
    for (int r = 0; r < rows - 1; r++)
#pragma hicuda loop_partition over_thread
        for (int c = 0; c < columns; c++) {
            Row *row = &grid[r];
            (*row)[c] += ((float (*)[columns])flat)[r][c] + sizeof(Row) + last[0][c];
        }
#pragma hicuda kernel_end
#pragma hicuda global copyout grid[*][*]
#pragma hicuda global free flat grid
}

int main(void)
{
    Item items[N], model = {7, 2, 30, {1.5f}};
    bool flags[N] = {true};
    float complex waves[N], shift = 1 + 2 * I;
    enum state state = BUSY;
    register unsigned char bias = 200;
    volatile int jitter = 1;
    const int weights[] = {3, 4, 5}, *middle = weights + 1;
    float flat[12] = {1, 2, 3, 4, 5, 6, 7};
    double grid[3][4] = {[2] = {1, 2, 3, 4}};
    long out[N];
#pragma hicuda global alloc weights[*] copyin
#pragma hicuda kernel mixed tblock(2) thread(4)
    typedef struct { int low, high; } Range;
    enum { STEP = 3 };
    static const Range ranges[] = {{1, 2}, {3, 4}};
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        Item item = model;
        const Range range = {.high = i}, *chosen = i % 2 ? &ranges[1] : &(Range){i, STEP};
        int list[] = {[2] = i, bias}, (*view)[list[2] + 1] = (void *)list;
        char word[] = "word";
        float complex wave = turned(i) * shift;
        static const char *const units[] = {"m", "s"};
#pragma hicuda barrier
        item.level += i, item.weight *= 2;
        switch (i % 4) {
        case 0: item.kind--;
        case 1: if (i > 4) break; item.id = ({ int t = state; t * t; }); break;
        default: ; int extra = middle[i % 3 - 1]; item.id += extra;
        }
        flags[i]++;
        items[i] = item;
#pragma hicuda barrier
        waves[i] = wave;
        out[i] = range.high + chosen->high + view[0][i > 1] + list[3] + word[i % 5] + units[i % 2][0] + jitter +
                 labels[i % 2][1] + rules[i % 2].apply(i) + sizeof *view;
    }
#pragma hicuda kernel_end
    by_rows(3, 4, flat, grid);
    for (int i = 0; i < N; i++)
        printf("%d %d %d %x %d %g %g %ld %g\n", items[i].id, items[i].kind, items[i].level, items[i].bits, flags[i],
               creal(waves[i]) + 0.0, cimag(waves[i]) + 0.0, out[i], grid[i / 4][i % 4]);
    printf("%d\n", ranges[1].low + STEP);
    return 0;
}
