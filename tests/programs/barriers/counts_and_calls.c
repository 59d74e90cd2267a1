// A thread with no iteration must not count one. Updates are still recognised beside tiles and gotos.
#include <stdio.h>

enum { N = 45 };
static int points[N], sums[N];

static int distance(const int *p, int to)
{
    int difference = *p - to;
    return difference * difference;
}

int main(void)
{
    int count = 0, total = 0, nearest = 1000, all = 1, bins[3] = {0};
    for (int i = 0; i < N; i++) points[i] = i * i % 23;
#pragma hicuda global alloc total copyin
#pragma hicuda kernel counting tblock(2) thread(16)
    int own = 0;
#pragma hicuda loop_partition over_tblock over_thread reduction(+: count, bins[*]) reduction(min: nearest) \
    reduction(&&: all)
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc points[i] copyin
#pragma hicuda barrier
        count++;
        own += 2;
        if (distance(&points[i], 20) < nearest) nearest = distance(&points[i], 20);
        all = all && distance(&points[i], 0) < 900;
        bins[distance(&points[i], 1) % 3] = bins[distance(&points[i], 1) % 3] + i;
#pragma hicuda barrier
#pragma hicuda shared remove points
    }
#pragma hicuda atomic
    total += own;
#pragma hicuda kernel_end
#pragma hicuda global copyout total

#pragma hicuda kernel jumping tblock(2) thread(4, 8)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int sum = 0;
        if (i % 3) goto summing;
        sum = 100;
    summing:;
#pragma hicuda loop_partition over_thread reduction(+: sum)
        for (int j = 0; j < i; j++) sum += points[j];
#pragma hicuda singular
        sums[i] = sum;
#pragma hicuda singular_end
    }
#pragma hicuda kernel_end

    // A goto in a singular region that every thread runs, and a narrow minimum of a constant.
    unsigned char lowest = 9;
#pragma hicuda kernel alone tblock(2) thread(4)
#pragma hicuda loop_partition over_tblock over_thread reduction(min: lowest)
    for (int i = 0; i < N; i++) {
#pragma hicuda barrier
#pragma hicuda singular
        if (i % 2) goto kept;
        sums[i] += 7;
    kept:;
#pragma hicuda singular_end
        if (lowest > 5) lowest = 5;
    }
#pragma hicuda kernel_end

    // Scratch space from outside does not make a spare thread dimension repeat the updates.
    int scratch[2];
#pragma hicuda kernel spare tblock(1) thread(8, 3)
    for (int turn = 0; turn < 2; turn++)
#pragma hicuda loop_partition over_thread
        for (int i = 0; i < N; i++) {
            for (int k = 0; k < 2; k++) scratch[k] = i + k;
            sums[i] += scratch[points[i] % 2];
        }
#pragma hicuda kernel_end
    printf("%d ", lowest);
    printf("%d %d %d %d %d %d %d %d\n", count, total, nearest, all, bins[0], bins[1], sums[42], sums[44]);
    return 0;
}
