// Atomics in callees, on private variables, members and tiles, in narrow and mixed types, with no device copies.
#include <stdbool.h>
#include <stdio.h>

#define N 1000

static struct { char low; unsigned char saturated; short mean; float peak; } stats = {100, 0, 0, -1};
static int calls;

static int count(int *counter, int amount)
{
    int after;
#pragma hicuda atomic
    after = *counter += amount;
#pragma hicuda atomic
    calls++;
    return after;
}

int main(void)
{
    static int own[N], cells[4];
    unsigned char bins[7] = {0};
    unsigned short halves[3] = {60000, 1, 5};
    long down = 5000, least = 0;
    unsigned long most = 1;
    bool seen = false;
    float single = 0;
    int truncated = 0;
#pragma hicuda kernel places tblock(3) thread(50, 2) nowait
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int mine = i, pair[2] = {1, 2};
#pragma hicuda atomic
        int before = pair[i % 2]++;
        own[i] = before + count(&mine, 3) + pair[0];
        count(i % 3 ? &cells[i % 4] : &mine, i);
        own[i] += mine;
        if (i % 2)
#pragma hicuda atomic
            if (i % 50 - 20 < stats.low) stats.low = i % 50 - 20;
#pragma hicuda atomic
        if (stats.saturated < 255) stats.saturated++;
#pragma hicuda atomic
        stats.mean = stats.mean - i % 9;
#pragma hicuda atomic
        if (i * 0.25 >= stats.peak) { stats.peak = i * 0.25; }
#pragma hicuda atomic
        if (down > 4500) --down;
#pragma hicuda atomic
        if (least > -i * 5000000000L) least = -i * 5000000000L;
#pragma hicuda atomic
        if (most < -(unsigned long)i) most = -(unsigned long)i;
#pragma hicuda atomic
        seen |= i == 777;
#pragma hicuda atomic
        single += i / 2.0;
#pragma hicuda atomic
        truncated += 1.5;
        if (i % 400 == 0) {
#pragma hicuda atomic
            halves[0] >>= 1;
#pragma hicuda atomic
            halves[1] *= 7;
#pragma hicuda atomic
            halves[2] %= 3;
        }
    }
#pragma hicuda kernel_end
    if (calls)
#pragma hicuda wait
        printf("%d %d %d %.2f %d\n", stats.low, stats.saturated, stats.mean, stats.peak, calls);
    printf("%ld %ld %lu %d %.1f %d ", down, least, most, seen, single, truncated);
    printf("%d %d %d %d\n", halves[0], halves[1], halves[2], count(&cells[0], 1));

#pragma hicuda kernel narrow_tile tblock(1) thread(96)
#pragma hicuda shared alloc bins[*] copyin
#pragma hicuda barrier
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) {
        unsigned char *bin = bins + own[i] % 7;
#pragma hicuda atomic
        bins[i % 7] += 3;
#pragma hicuda atomic
        (*bin)--;
    }
#pragma hicuda barrier
#pragma hicuda shared copyout bins[*]
#pragma hicuda shared remove bins
#pragma hicuda kernel_end
    for (int k = 0; k < 7; k++) printf("%d %d\n", bins[k], cells[k % 4]);
    return 0;
}
