// Queues, tickets and winners depend on the order of atomics, which `verify` must not take for a fault.
#include <stdio.h>

#define N 900
#define ROOM 50

static int queue[N], first[ROOM], ticket[N], owner[8], seen[N / 3], frontier[N];
static struct { int length, item[N]; } list;

static int take(int *counter)
{
    int slot;
#pragma hicuda atomic
    slot = (*counter)++;
    return slot;
}

int main(void)
{
    int length = 0, wanted = 0, issued = 0, found = 0;
#pragma hicuda kernel queues tblock(4) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int slot, old;
        if (i % 3 == 0) queue[take(&length)] = i;
        if (i % 5 == 0) list.item[take(&list.length)] = 2 * i;
        if ((slot = take(&wanted)) < ROOM) first[slot] = i + 1;
        ticket[i] = take(&issued);
#pragma hicuda atomic
        { old = owner[i % 8]; owner[i % 8] = i; }
#pragma hicuda atomic
        { old = seen[i * 7 % (N / 3)]; seen[i * 7 % (N / 3)] = 1; }
        if (old) continue;
        frontier[take(&found)] = i * 7 % (N / 3);
    }
#pragma hicuda kernel_end

    long sums[5] = {0};
    for (int i = 0; i < N; i++) {
        sums[0] += queue[i] + list.item[i];
        sums[1] += ticket[i];
        sums[2] += frontier[i];
        sums[3] += i < ROOM && first[i];
        sums[4] += i < 8 && owner[i] % 8 == i;
    }
    printf("%d %d %d %d %d\n", length, list.length, wanted, issued, found);
    printf("%ld %ld %ld %ld %ld\n", sums[0], sums[1], sums[2], sums[3], sums[4]);
    return 0;
}
