// Loops that run from one pointer to another.
#include <stdio.h>

#define N 600

typedef struct { int *begin, *end; } range;
typedef struct { int key; short low, high; int weight; } item;

static int a[N], b[N], grid[20][30];
static item items[N];

static void show(void)
{
    unsigned hash = 0;
    for (int i = 0; i < N; i++) hash = hash * 31 + a[i] + 7 * b[i] + 11 * grid[i / 30][i % 30] + items[i].weight;
    printf("%u\n", hash);
}

static void scale(int *begin, const int *end, int factor)
{
#pragma hicuda kernel scale auto
    for (int *p = begin; p < end; p++) { // divided
        if (*p % 5 == 0) continue;
        *p = *p * factor % 1001;
    }
#pragma hicuda kernel_end
}

static int total(const range *r)
{
    int sum = 0;
#pragma hicuda kernel total auto
    for (const int *p = r->begin; p != r->end; ++p) sum += *p; // divided
#pragma hicuda kernel_end
    return sum;
}

static void doubled(int *to, const int *p, const int *end)
{
#pragma hicuda kernel doubled auto
    while (p < end) *to++ = 2 * *p++; // divided
#pragma hicuda kernel_end
}

static void through_last(item *p, const item *last, const int *from)
{
#pragma hicuda kernel through_last auto
    for (; p <= last - 1; p++, from++) p->weight += *from; // divided
#pragma hicuda kernel_end
}

static void rows(int *m, int height, int width)
{
#pragma hicuda kernel rows auto
    for (int y = 0; y < height; y++) { // divided
        int *row = m + y * width, *end = m + (y + 1) * width;
        for (int *p = row; p < end; p++) *p += y; // divided
    }
#pragma hicuda kernel_end
}

static void others(int *end, int (*last)[30], int n)
{
#pragma hicuda kernel others auto
    for (int *p = a + 1; p < end; p++) *p += 3; // divided
    for (int *p = b, *stop = b + n; p < stop; p++) *p ^= 5; // divided
    for (int (*row)[30] = grid; row < last; row++) (*row)[2] += 9;
#pragma hicuda kernel_end
}

// Neither the bound nor the step is what it seems at the start.
static void unsteady(int *begin, int *end)
{
#pragma hicuda kernel unsteady auto
    for (int round = 0; round < 2; round++) {
        int *stop = begin + 100;
        for (int *p = begin; p < stop; p++) *p += 1, stop -= *p & 1;
        for (int *p = begin; p < begin + 100; p++) *p += 2, p += *p & 1;
        for (int i = 0; i < 100; i++) b[i] += round;
    }
    for (int *p = begin, *stop = end; p < stop; p++) { // sequential: compares two pointers
        int kept = *p;
        *p = *--stop;
        *stop = kept;
    }
#pragma hicuda kernel_end
}

static void shifted(int *p, int *end)
{
#pragma hicuda kernel shifted auto
    for (int round = 0; round < 2; round++) {
        for (int *q = p + 1; q < end; q++) *q += q[-1] % 3; // sequential: may write
        for (int i = 0; i < N; i++) b[i] += round;          // divided
    }
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < N; i++) a[i] = i * 7 % 97, b[i] = i % 13;
    scale(a + 3, a + N, 2), show();
    scale(a, a, 3), scale(a + 5, a, 3), scale(NULL, NULL, 3), show();
    printf("%d\n", total(&(range){a + 10, a + 500}));
    doubled(b, a + 1, a + N), show();
    doubled(a + 1, a, a + 20), show();
    through_last(items + 2, items + N, a), show();
    rows(grid[0], 20, 30), show();
    others(a + 400, grid + 17, 333), show();
    unsteady(a, a + N), show();
    shifted(a, a + N), show();
    return 0;
}
