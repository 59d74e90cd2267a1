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
    printf("%d %d %d %d %d %d %d %d\n", count, total, nearest, all, bins[0], bins[1], sums[42], sums[44]);
    return 0;
}
