// Without a geometry, whatever stands around the partitioned loops means what it does in sequential C.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N 300

static double u[N], v[N];
static int sizes[2] = {N / 2, 3}, marks[N], level;

struct span { int low, high; };

static int raised(int value) { return value + level; }

static void show(const char *name)
{
    double sum = 0;
    for (int i = 0; i < N; i++) sum += (i + 1) * (u[i] + 3 * v[i] + 7 * marks[i]);
    printf("%s %.4f\n", name, sum);
}

static void until_it_settles(double *a, double *b, int n)
{
    int rounds[1] = {0};
#pragma hicuda shape a[n] b[n]
#pragma hicuda kernel settle
    double *from = a, *to = b, change;
    do {
        change = 0;
#pragma hicuda loop_partition reduction(max: change)
        for (int i = 1; i < n - 1; i++) {
            to[i] = floor((from[i - 1] + from[i + 1]) / 2);
            change = fmax(change, fabs(to[i] - from[i]));
        }
        double *spare = from;
        from = to;
        to = spare;
        if (++rounds[0] == 9) break;
    } while (change > 1);
#pragma hicuda kernel_end
    printf("%d\n", rounds[0]);
}

static void bounds_from_memory(int divisor)
{
    int i;
#pragma hicuda kernel bounds
    int used = sizes[0];
#pragma hicuda loop_partition
    for (i = 0; i < used; i += sizes[1]) marks[i] += i;
    marks[N - 1] = i;
#pragma hicuda loop_partition
    for (int row = 0; row < divisor; row++)
#pragma hicuda loop_partition
        for (int column = 0; column < N / divisor; column++) u[row * (N / divisor) + column] += row;
#pragma hicuda loop_partition
    for (i = 0; i < sqrt(used); i++) v[i] += 1;
#pragma hicuda kernel_end
}

static void variables_that_last(float scale)
{
    float sine, cosine, window[3];
    struct span around;
#pragma hicuda kernel lasting
    static const int primes[] = {2, 3, 5, 7};
    const int *weights = (int[]){4, 9, sizes[1]};
    int squares[N], found = -1, queued = 0;
    scale *= 2;
    level = marks[3] % 5;
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        squares[i] = raised(i * i) * primes[i % 4];
        if (i * i == 49) found = i;
        if (i % 7 == 0) {
#pragma hicuda atomic
            queued++;
        }
    }
    for (int pass = 0; pass < 2; pass++) {
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++) {
            sine = modff(i * scale, &cosine);
            around.low = i ? i - 1 : 0;
            around.high = N - 1 - i;
            for (int k = 0; k < 3; k++) window[k] = weights[k] + i;
            u[i] += squares[around.low] - squares[around.high] + sine + cosine + window[i % 3] + found + queued;
        }
    }
#pragma hicuda kernel_end
}

static void jumps(int steps)
{
#pragma hicuda kernel jumps
    int step = 0;
again:
    switch (marks[step] % 3) {
    case 0:
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++) v[i] += step;
    case 1:
        marks[step + 1] += 1;
        break;
    default:
        if (step % 2) goto next;
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++) u[i] -= v[N - 1 - i];
    }
next:
    if (step++ < steps) goto again;
    while (sizes[1]-- > 1) {
        if (sizes[1] == 2) continue;
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < N; i++) marks[i] ^= sizes[1] + step;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel nothing_parallel
#pragma hicuda loop_partition
    for (int i = 0; i < 0; i++) marks[i] = 0;
    for (int i = 1; i < N; i++) marks[i] += marks[i - 1] % 3;
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < N; i++) u[i] = i * i % 37, marks[i] = i % 5;
    until_it_settles(u, v, N);
    show("settled");
    bounds_from_memory(7);
    bounds_from_memory(0);
    show("bounds");
    variables_that_last(0.125f);
    show("variables");
    jumps(6);
    show("jumps");
    return 0;
}
