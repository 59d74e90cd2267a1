// Each function gets one transfer or section wrong. Most print the right values all the same.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define N 300
static volatile int zero;
static void add(int *v, int n, int amount)
{
#pragma hicuda kernel add // fix: only what the host changed, such as scanned[9] // fix: global copyout twice[*]
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) v[i] += amount; // fault: undefined-read fresh: fresh[0] (through 'v') // fault: stale-device again: again[17] (through 'v') in launch 39, whose device copy is stale: line 27 // fault: stale-device scanned: a library call // fault: stale-device twice: line 47 uploaded
#pragma hicuda kernel_end // fix: global copyout heap[0:299] // fix: global copyout written[*] // fix: global copyout zeroed[*]
}

static void never_uploaded(void)
{
    static int fresh[N];
#pragma hicuda global alloc fresh[*] // fix: add 'copyin'
    add(fresh, N, 1);
}

static void changed_late_to_the_same_value(void)
{
    static int again[N];
#pragma hicuda global alloc again[*] copyin
    for (int step = 0; step < 40; step++) {
        if (step == 37) again[17] = 0; // fix: through 'again', such as again[17]
        add(again, N, zero);
    }
}

static void changed_by_the_library(void)
{
    static int scanned[N];
#pragma hicuda global alloc scanned[*] copyin
    sscanf("7", "%d", &scanned[9]);
    add(scanned, N, 1);
}

static void uploaded_over_results(void)
{
    static int twice[N];
#pragma hicuda global alloc twice[*]
    for (int step = 0; step < 2; step++) {
        // The first round's results stay on the device,
        // and this replaces them.
#pragma hicuda global copyin twice[*]
        add(twice, N, 1);
    }
}

static int never_downloaded(void)
{
    int *heap = calloc(N, sizeof *heap), written[N] = {0}, zeroed[N] = {0}, copy[N];
#pragma hicuda global alloc heap[0:N-1] written[*] copyin
#pragma hicuda global alloc zeroed[*] clear
    add(heap, N, zero), add(written, N, zero), add(zeroed, N, zero);
#pragma hicuda global free heap
    memcpy(copy, written, sizeof copy); // fault: stale-host written: kernel 'add' wrote it
    int first = zeroed[2]; // fault: stale-host zeroed: zeroed[2]
    return first + copy[zero] + heap[N - 1]; // fault: stale-host heap: heap[299]
}

static int downloaded_over_a_change(void)
{
    static int late[N];
#pragma hicuda global alloc late[*] copyin
    add(late, N / 2, 1);
    late[N - 1] = 5; // fix: such as late[299], after it; one of the whole array could undo
#pragma hicuda global copyout late[*]
    return late[N - 1]; // fault: stale-host late: line 69 changed it, and line 70 copied out
}

static double partly_written(void)
{
    static struct { char tag; double x; } points[4][5];
#pragma hicuda global alloc points[*][*] // fix: copy out only what the kernels write
#pragma hicuda kernel some
#pragma hicuda loop_partition
    for (int i = 0; i < 19; i++) points[i / 5][i % 5].x = i;
#pragma hicuda kernel_end
#pragma hicuda global copyout points[*][*] // fault: undefined-copyout points: points[3][4].x, which nothing wrote on the device, and line 83
    return points[0][0].x + points[3][4].x;
}

static void constant_and_scalar(void)
{
    static volatile int table[4], scale, result[4];
#pragma hicuda constant copyin table[*]
#pragma hicuda global alloc scale copyin
    table[2] = scale = 3; // fix: global copyin scale'
#pragma hicuda kernel scaled // fix: constant copyin table[*]
#pragma hicuda loop_partition
    for (int i = 0; i < 4; i++) result[i] = table[i] * scale; // fault: stale-device table: table[2] // fault: stale-device scale: line 91
#pragma hicuda kernel_end
}

static void sections(int n)
{
    static int box[8][8], grown[N], first[N], second[N];
    int *flat = calloc(N, sizeof *flat);
#pragma hicuda global alloc box[0:7][2:5] copyin // fix: to hold box[0][6]
#pragma hicuda kernel between_rows
#pragma hicuda loop_partition
    for (int r = 0; r < 8; r++) box[r][6] = r; // fault: outside-section box: outside the device copy, box[0:7][2:5]
#pragma hicuda kernel_end

#pragma hicuda shape flat[n - 1]
#pragma hicuda kernel past_the_shape tblock(3) thread(128) // fix: 'shape'
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++) first[i] = flat[i]; // fault: outside-section flat: i = 299 (thread 99 of block 2) reads flat[299], which is outside its extent, flat[299]
#pragma hicuda kernel_end

#pragma hicuda global alloc grown[0:20] copyin // fix: to hold grown[21]
    for (int k = -30; k < 23; k++) {
#pragma hicuda kernel late_launch
#pragma hicuda loop_partition
        for (int i = 0; i < k; i++) second[i] = grown[i]; // fault: outside-section grown: grown[21] in launch 53
#pragma hicuda kernel_end
    }
}

static float swapped_rows(void)
{
    float *one[3], *other[3], **now = one, **next = other;
    for (int r = 0; r < 3; r++) one[r] = calloc(4, sizeof **one), other[r] = calloc(4, sizeof **other);
#pragma hicuda shape now[3][4] next[3][4]
#pragma hicuda global alloc now[*][*] next[*][*] copyin
    for (int step = 0; step < 3; step++) {
#pragma hicuda kernel halve
#pragma hicuda loop_partition
        for (int r = 0; r < 3; r++) next[r][1] = now[r][1] + 1;
#pragma hicuda kernel_end
        float **swap = now;
        now = next, next = swap;
    }
    return now[2][1]; // fault: stale-host next: next[2][1], which is stale: kernel 'halve' wrote it
}

static float swapped_and_read_in_each_step(void)
{
    float *now = calloc(4, sizeof *now), *next = calloc(4, sizeof *next), sum = 0;
#pragma hicuda shape now[4] next[4]
#pragma hicuda global alloc now[*] next[*] copyin
    for (int step = 0; step < 4; step++) {
#pragma hicuda kernel advance
#pragma hicuda loop_partition
        for (int i = 0; i < 4; i++) next[i] = now[i] + 1;
#pragma hicuda kernel_end // fix: global copyout next[*]
        float *swap = now;
        now = next, next = swap;
        sum += now[2]; // fault: stale-host next: kernel 'advance' wrote it
    }
    return sum;
}

static int changed_after_clear(void)
{
    static int counts[N];
    int more, rounds = 0;
#pragma hicuda global alloc counts[*] more clear
    counts[4] = -2; // fix: such as counts[4]
    do {
        more = 0; // fix: global copyin more'
#pragma hicuda kernel until_done
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++)
            if (counts[i] < 1) counts[i]++, more = 1; // fault: stale-device counts: counts[4]
#pragma hicuda kernel_end
#pragma hicuda global copyout more
        rounds++;
    } while (more); // fault: stale-host more: copied out the older value
    return rounds;
}

static void allocated_again(void)
{
    static int anew[N];
    for (int step = 0; step < 2; step++) {
#pragma hicuda global alloc anew[*] copyin
#pragma hicuda kernel bump // fix: global copyout anew[*]
#pragma hicuda loop_partition
        for (int i = 0; i < N; i++) anew[i]++; // fault: stale-device anew: uploaded the host's value
#pragma hicuda kernel_end
    }
}

static void changed_after_a_swap(void)
{
    int *now = calloc(4, sizeof *now), *next = calloc(4, sizeof *next);
#pragma hicuda global alloc now[0:3] next[0:3] copyin
    for (int step = 0; step < 2; step++) {
#pragma hicuda kernel shift
#pragma hicuda loop_partition
        for (int i = 1; i < 4; i++) next[i] = now[i - 1]; // fault: stale-device next: next[0] (through 'now')
#pragma hicuda kernel_end
        int *swap = now;
        now = next, next = swap;
        now[0] = step + 1; // fix: through 'now', such as now[0],
    }
    zero = now[2]; // fault: stale-host now: now[2] // fix: copyout now[0:3]' before this
}

static void all_replaced(void)
{
    static volatile int sums[N];
#pragma hicuda global alloc sums[*] copyin
    for (int step = 0; step < 2; step++) {
#pragma hicuda kernel accumulate
        sums[0] = 1;
#pragma hicuda loop_partition
        for (int i = 1; i < N; i++) sums[i] += i; // fault: stale-device sums: sums[1] in launch 2
#pragma hicuda kernel_end
        for (int i = 0; i < N; i++) sums[i] = 0; // fix: global copyin sums[*]' after this$
    }
}

static void copied_struct(void)
{
    static struct body { int tag, x, mass; } bodies[N];
    static volatile int result[N];
#pragma hicuda global alloc bodies[*] copyin
    for (int i = 0; i < N; i++) bodies[i] = (struct body){i, i, i};
#pragma hicuda kernel used_member
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        struct body own = bodies[i]; // fault: stale-device bodies: bodies[0].x
        result[i] = own.x;
    }
#pragma hicuda kernel_end
}

int main(void)
{
    changed_after_a_swap(), all_replaced(), copied_struct();
    zero = changed_after_clear() - 4, allocated_again();
    never_uploaded(), changed_late_to_the_same_value(), changed_by_the_library(), uploaded_over_results();
    constant_and_scalar(), sections(N);
    printf("%d %d %g\n", never_downloaded(), downloaded_over_a_change(), partly_written() + swapped_rows());
    printf("%g\n", swapped_and_read_in_each_step());
}
