// Scalars that outlive a loop, or that pass from one iteration to the next.
#include <math.h>
#include <stdio.h>
#include <string.h>

#define N 700

static int a[N], b[N];
static double x[N];
int i, j;

static void last_values(int n)
{
    int t = -1, k = -5;
#pragma hicuda kernel last_values auto
    for (k = 3; k < n; k += 4) { // divided
        t = a[k] * 2;
        b[k] = t + 1;
    }
#pragma hicuda kernel_end
    printf("%d %d\n", t, k);
}

static void global_indices(int n, int m)
{
    static int grid[20][30];
#pragma hicuda kernel global_indices auto
    for (i = 0; i < n; i++)                          // divided
        for (j = 0; j < m; j++) grid[i][j] += i * j; // divided
#pragma hicuda kernel_end
    printf("%d %d %d\n", i, j, grid[19][29]);
}

static void reductions(int n)
{
    long sum = 7;
    unsigned product = 3, bits = 0;
    int least = 1000, any = 5, all = 9, none = 7, count = 0;
    double most = -1;
    unsigned char small = 0;
#pragma hicuda kernel reductions auto
    for (int k = 0; k < n; k++) { // divided
        sum -= a[k];
        product *= 2 * a[k] + 1;
        bits ^= (unsigned)a[k] << k % 20;
        if (a[k] < least) least = a[k];
        most = fmax(most, x[k]);
        if (a[k] == 12) any = 1;
        if (a[k] == 13) all = 0;
        if (a[k] == 9999) none = 1;
        if (a[k] & 1) count++;
        small += a[k];
    }
#pragma hicuda kernel_end
    printf("%ld %u %u %d %g %d %d %d %d %d\n", sum, product, bits, least, most, any, all, none, count, small);
}

static void declared_inside(int n)
{
#pragma hicuda kernel declared_inside auto
    double total = 0;
    for (int k = 0; k < n; k++) total += x[k]; // divided
    const double half = total / 2;
    for (int k = 0; k < n; k++) x[k] -= half; // divided
#pragma hicuda kernel_end
    printf("%g %g %g\n", total, half, x[5]);
}

static void carried(void)
{
    int where = 0, best = -1, seen = -1, rounded = 0, previous = 0;
#pragma hicuda kernel carried auto
    for (int k = 0; k < N; k++) // sequential: 'best'
        if (a[k] > best) best = a[k], where = k;
    for (int k = 0; k < N; k++) // sequential: 'seen'
        if (a[k] == 3) seen = k;
    for (int k = 0; k < N; k++) rounded += 0.7 * a[k] - 20; // sequential: 'rounded'
    for (int k = 0; k < N; k++) {                           // sequential: 'previous'
        b[k] = previous;
        previous = a[k];
    }
#pragma hicuda kernel_end
    printf("%d %d %d %d %d\n", where, best, seen, rounded, b[N - 1]);
}

// The last iteration leaves before it sets anything, so an earlier one's values stay.
static void skipped(void)
{
    int after_continue = -1, window[2] = {0}, unaffected = -1;
#pragma hicuda kernel skipped auto
    for (int k = 0; k < N; k++) { // sequential: 'after_continue'
        if (k > N - 4) continue;
        after_continue = a[k];
        b[k] += after_continue;
    }
    for (int k = 0; k < N; k++) { // sequential: 'window
        if (k > N - 5) continue;
        window[0] = a[k], window[1] = k;
        b[k] += window[0] * window[1];
    }
    for (int k = 0; k < N; k++) { // divided
        unaffected = a[k];
        if (k > N - 4) continue;
        b[k] += unaffected;
    }
#pragma hicuda kernel_end
    printf("%d %d %d %d\n", after_continue, window[1], unaffected, b[N - 7]);
}

// The host clears only the front, so it needs the rest from the device.
static void partly_cleared(int n, int front)
{
    double work[n], reversed[n];
#pragma hicuda kernel partly_cleared auto
    for (int k = 0; k < n; k++) work[k] = k + 1;               // divided
    for (int k = 0; k < n; k++) reversed[k] = work[n - 1 - k]; // divided
#pragma hicuda kernel_end
    memset(work, 0, front * sizeof *work);
    printf("%g %g %g\n", work[0], work[n - 1], reversed[0]);
}

static void counters(int *to, const int *from, int n)
{
    int k = 1, step = 0;
#pragma hicuda kernel counters auto
    for (int m = 0; m < n; m++) { // divided
        to[k++] = from[step];
        step += 2;
    }
#pragma hicuda kernel_end
    printf("%d %d %d\n", k, step, to[n]);
}

int main(void)
{
    for (int k = 0; k < N; k++) a[k] = k * k % 101, x[k] = k % 13 * 0.5;
    last_values(N), last_values(4), last_values(0);
    global_indices(20, 30), global_indices(3, 0), global_indices(0, 4);
    reductions(N), reductions(0);
    declared_inside(N);
    carried();
    skipped();
    partly_cleared(N, 3);
    counters(b, a, N / 2), counters(b, a, 0);
    return 0;
}
