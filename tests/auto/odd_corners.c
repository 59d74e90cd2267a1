// Statements of every kind around the loops, and the user's own directives among them.
#include <assert.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define N 300

typedef struct {
    float x, y;
} point;

static point points[N];
static int a[N], b[N], bins[16];
static bool flags[N];
static struct { unsigned low : 3, high : 5; } bits[N];

static void corners(int n, int v[static 1], const char *text)
{
    int i, k = 0, reversed[n];
    register int total = 0;
    point last;
    _Pragma("hicuda kernel corners auto nowait")
    typedef int number;
    enum { THREE = 3 };
    for (i = 0; i < n; i++) { last = points[i]; last.x += 1; points[i] = last; } // divided
#pragma omp parallel for
    for (int j = 0; j < n; j++) reversed[j] = (number)j * THREE;
#pragma GCC ivdep
    for (int j = 0; j < n; j++) v[j] = reversed[n - 1 - j];
#pragma GCC unroll 4
    for (int j = 0; j < n; j++) v[j] += text[j % 3];
#pragma GCC unroll 4
    for (int j = 1; j < n; j++) v[j] += v[j - 1] % 3;
    for (i = 0; i < n; i++) total += v[i]; // sequential: 'register'
    for (i = 0; i < n; i++) bits[i].low = i, flags[i] = i & 1;
    switch (n & 1) {
    case 0:
        for (i = 0; i < n; i++) a[i]++; // divided
        break;
    default:
        { for (i = 0; i < n; i++) a[i]--;} // divided
    }
again:
    if (k < 2) for (i = 0; i < n; i++) a[i] += k; else a[0] = 9; // divided
    if (++k < 4) goto again;
    for (i = 0; i < n; i++) { assert(v[i] >= 0); b[i]++; } // sequential: stops
#pragma hicuda loop_partition
    for (i = 0; i < n; i++) {
#pragma hicuda atomic
        bins[v[i] & 15]++;
    }
#pragma hicuda loop_partition reduction(+: k)
    for (int j = 0; j < n; j++) k += a[j * 7 % n];
    i = 2;
#pragma hicuda loop_partition
    for (; i < n; i++) b[i] += a[i];
    for (i = 0; i < n; i++) memcpy(&a[i], &b[i], sizeof *a); // sequential: memcpy
    for (float x = 0; x < 5; x += 1) a[(int)x]++;            // sequential: cannot be counted
    _Pragma("hicuda kernel_end")
    long hash = (number)THREE;
    for (i = 0; i < n; i++)
        hash = hash * 3 % 1000003 + a[i] + v[i] + points[i].x + bins[i & 15] + bits[i].low + flags[i];
    printf("%d %d %ld %g\n", total, k, hash, last.x);
}

int main(void)
{
    int v[N];
    corners(N, v, "abc");
    corners(7, v, "xyz");
    return 0;
}
