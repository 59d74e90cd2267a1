// Correct code that comes close to what `verify` reports.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define N 96

typedef struct { char tag; double x; } point;
typedef struct { int count; float *data; } vector;
static point make(int i) { return (point){i, 0}; }
static point (*const maker)(int) = make;

static long sum(const int *v, int n)
{
    long total = 0;
    while (n--) total = total * 3 % 1000003 + v[n];
    return total;
}

static void threads(void)
{
    static int a[N], b[N], partial[8], found[1], least[4] = {N, N, N, N}, width[1];
    static char bytes[N];
#pragma hicuda kernel flag_and_peek
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        if (i % 5 == 0) found[0] = 1;
        bytes[i] = i;
        int seen = least[i % 4];
        if (i >= seen) continue;
#pragma hicuda atomic
        if (least[i % 4] > i) least[i % 4] = i;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel repeated tblock(3) thread(4, 8)
    width[0] = 7;
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) a[i] = i * width[0];
#pragma hicuda kernel_end

#pragma hicuda kernel own_slots tblock(1) thread(8)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) partial[i % 8] += a[i];
#pragma hicuda kernel_end

    // The tiles of the last round reach into the next block's elements, which they never use.
#pragma hicuda kernel overshoot tblock(2) thread(20)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
#pragma hicuda shared alloc a[i] copyin
#pragma hicuda barrier
        a[i] += 1;
#pragma hicuda barrier
#pragma hicuda shared copyout a[i]
#pragma hicuda shared remove a
    }
#pragma hicuda kernel_end

    // The odd elements, which other blocks read, are stored as they were loaded.
#pragma hicuda kernel red_black tblock(3) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 2; i < N; i += 2) {
#pragma hicuda shared alloc a[i-1:i+1] copyin
#pragma hicuda barrier
        a[i] = a[i - 1] + a[i + 1];
#pragma hicuda barrier
#pragma hicuda shared copyout a[i:i+1]
#pragma hicuda shared remove a
    }
#pragma hicuda kernel_end

    int scratch[4], t;
#pragma hicuda kernel privates
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        int row[3];
#pragma hicuda loop_partition
        for (int j = 0; j < 3; j++) row[j] = t = i + j, row[j] += t;
        for (int j = 0; j < 4; j++) scratch[j] = row[j % 3];
        b[i] = scratch[i % 4];
    }
#pragma hicuda kernel_end
    printf("%ld %ld %ld %ld %d %d\n", sum(a, N), sum(b, N), sum(partial, 8), sum(least, 4), found[0], bytes[9]);
}

static void unseen_writes(void)
{
    static point made[N], called[N];
    static float sines[N], cosines[N], wholes[N];
    static int refilled[N], cleared[N];
#pragma hicuda global alloc made[*] called[*] sines[*] cosines[*] wholes[*]
#pragma hicuda global alloc refilled[*] copyin
#pragma hicuda global alloc cleared[*] clear
    memset(cleared, 0, sizeof cleared);
    for (int step = 0; step < 2; step++) {
#pragma hicuda kernel fill
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++) {
            made[i] = make(i);
            called[i] = maker(0);
            sines[i] = cosines[i] = modff(0.5f, &wholes[i]);
            cleared[i] += refilled[i] += 1;
        }
#pragma hicuda kernel_end
        // Most of these leave the value that the kernel wrote.
        for (int i = 0; i < N; i++) sscanf(i == N - 1 ? "9" : "1", "%d", &refilled[i]);
#pragma hicuda global copyin refilled[*]
    }
#pragma hicuda global copyout made[*] called[*] wholes[*] cleared[*]
    point whole = made[7];
    printf("%d %g %g %ld %d\n", whole.tag, called[3].x, wholes[5], sum(cleared, N), refilled[0]);
}

static void memory_used_again(void)
{
    for (int round = 0; round < 2; round++) {
        int *temporary = calloc(N, sizeof *temporary), before = temporary[3];
#pragma hicuda global alloc temporary[0:N-1]
#pragma hicuda kernel scribble
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++) temporary[i] = 0;
#pragma hicuda kernel_end
        free(temporary);
        printf("%d\n", before);
    }
}

static void swapped_member(void)
{
    static float one[N], other[N];
    vector v = {N, one};
#pragma hicuda global alloc v one[*] other[*] copyin
    v.data = other;
#pragma hicuda kernel through_member
#pragma hicuda loop_partition
    for (int i = 0; i < v.count; i++) v.data[i] = i;
#pragma hicuda kernel_end
#pragma hicuda global copyout other[*]
    printf("%g\n", other[5]);
}

typedef struct { float x, speed; } body;

static float pull(body one, body other) { return other.x - one.x; }

static void unused_members(void)
{
    static body bodies[N];
    static int counts[N];
    for (int i = 0; i < N; i++) bodies[i].x = i;
#pragma hicuda global alloc counts[*] clear
    for (int i = 0; i < N; i++) counts[i] = 0;
#pragma hicuda kernel forces
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        body first = bodies[0];
        bodies[i].speed += pull(bodies[i], bodies[N - 1 - i]) + first.x;
        counts[i]++;
    }
#pragma hicuda kernel_end
#pragma hicuda global copyout counts[*]
    printf("%g %d\n", bodies[5].speed, counts[5]);
}

static void stale_member_unused(void)
{
    static body bodies[N];
    static float out[N];
#pragma hicuda global alloc bodies[*] copyin
    for (int i = 0; i < N; i++) bodies[i].speed = i + 1;
    body other;
#pragma hicuda kernel positions
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        const body own = bodies[i];
        other = bodies[N - 1 - i];
        out[i] = own.x + other.x + i;
    }
#pragma hicuda kernel_end
    printf("%g\n", out[5]);
}

int main(void)
{
    threads(), unseen_writes(), memory_used_again(), swapped_member(), unused_members(), stale_member_unused();
}
