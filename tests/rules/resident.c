// Loops in which each round works out the next one's bounds.
#include "arrays.h"

#define N 700

static int first[N + 1], targets[12 * N];

// One counter for all rounds, which every thread must read before any adds to it.
static void search_with_one_tail(void)
{
    int depth[N], queue[N] = {0}, totals[2], i, edge, slot;
    for (i = 0; i < N; i++) depth[i] = i ? N : 0;
#pragma hicuda kernel one_tail // runs: resident
    int head = 0, tail = 1, level = 0;
    while (head < tail) { // applied: resident
        int end = tail;
        level++;
#pragma hicuda loop_partition
        for (i = head; i < end; i++) {
            int node = queue[i];
#pragma hicuda loop_partition // applied: cooperate
            for (edge = first[node]; edge < first[node + 1]; edge++) {
                int target = targets[edge], before;
#pragma hicuda atomic
                { before = depth[target]; if (depth[target] > level) depth[target] = level; }
                if (before < N) continue;
#pragma hicuda atomic
                slot = tail++;
                queue[slot] = target;
            }
        }
        head = end;
    }
    totals[0] = head, totals[1] = level;
#pragma hicuda kernel_end
    long sum = 0;
    for (i = 0; i < N; i++) sum += (i + 1L) * depth[i];
    printf("%d nodes, %d levels, %ld\n", totals[0], totals[1], sum);
}

// The counter is a variable of the region, which no thread may clear until all have read it.
static void search_with_two_queues(void)
{
    int depth[N], queues[2][N] = {{0}};
    for (int i = 0; i < N; i++) depth[i] = i ? N : 0;
#pragma hicuda kernel two_queues // runs: resident
    int count = 1, next = 0;
    for (int level = 1; count; level++) { // applied: resident
        next = 0;
#pragma hicuda loop_partition
        for (int i = 0; i < count; i++)
            for (int node = queues[~level & 1][i], edge = first[node]; edge < first[node + 1]; edge++) {
                int target = targets[edge], before, slot;
#pragma hicuda atomic
                { before = depth[target]; if (depth[target] > level) depth[target] = level; }
                if (before < N) continue;
#pragma hicuda atomic
                slot = next++;
                queues[level & 1][slot] = target;
            }
        count = next;
    }
#pragma hicuda kernel_end
    long sum = 0;
    for (int i = 0; i < N; i++) sum += (i + 1L) * depth[i];
    printf("%ld\n", sum);
}

// Each round counts into the element after its own bound, in an array of the region.
static void count_beside_the_bound(void)
{
    int last[1];
#pragma hicuda kernel beside // runs: resident
    int size[5] = {N};
    for (int level = 0; level < 4; level++) {
#pragma hicuda loop_partition
        for (int i = 0; i < size[level]; i++)
            if (first[i] % 3) {
#pragma hicuda atomic
                size[level + 1]++;
            }
    }
    last[0] = size[4];
#pragma hicuda kernel_end
    printf("%d\n", last[0]);
}

// Two lists swap roles, and one thread keeps a log. `counts` and `later` may be one array.
static void halve(int *list, int *spare, int *counts, int *later, int *sizes)
{
#pragma hicuda kernel halve // runs: resident
    for (int round = 0;; round++) { // applied: resident
        int count = counts[0];
        if (!count) break;
        later[0] = 0;
        sizes[round] = count;
#pragma hicuda loop_partition
        for (int i = count - 1; i >= 0; i--) {
            int slot;
            if (list[i] < 2) continue;
#pragma hicuda atomic
            slot = later[0]++;
            spare[slot] = list[i] / 2;
        }
        int *filled = spare;
        spare = list;
        list = filled;
        counts[0] = later[0];
        if (round % 2) continue;
#pragma hicuda loop_partition
        for (int i = 0; i <= round; i++) sizes[i] += 1000;
    }
#pragma hicuda kernel_end
}

static void halve_all(int other)
{
    int list[2 * N], spare[2 * N], one[1] = {2 * N}, two[1] = {0}, sizes[16] = {0};
    for (int i = 0; i < 2 * N; i++) list[i] = i * i % 1013;
#pragma hicuda global alloc list[*] spare[*] one[*] two[*] sizes[*] copyin
    halve(list, spare, one, other ? two : one, sizes);
#pragma hicuda global copyout sizes[*]
    for (int i = 0; i < 16; i++) printf("%d%c", sizes[i], i < 15 ? ' ' : '\n');
}

// The inner loop overwrites what its iteration has read, or counts in a variable of that iteration.
static void rows_by_level(void)
{
    int starts[5] = {0, 3, 3, 200, N}, out[N];
    ARRAY(int, values, 12 * N, 3);
#pragma hicuda shape values[12 * N]
#pragma hicuda kernel levels // runs: resident
    for (int level = 0; level < 4; level++) { // applied: resident
#pragma hicuda loop_partition
        for (int row = starts[level]; row < starts[level + 1]; row++) {
            int pivot = values[first[row]] + (level ? values[first[starts[level] - 1]] : 0);
#pragma hicuda loop_partition
            for (int e = first[row]; e < first[row + 1]; e++) values[e] += pivot;
        }
#pragma hicuda loop_partition
        for (int row = starts[level]; row < starts[level + 1]; row++) {
            int seen = 0, ticket;
#pragma hicuda loop_partition
            for (int e = first[row]; e < first[row + 1]; e++) {
#pragma hicuda atomic
                ticket = ++seen;
                if (ticket == first[row + 1] - first[row]) out[row] = ticket;
            }
        }
    }
#pragma hicuda kernel_end
    for (int row = 0; row < N; row++) values[row] += out[row];
    SHOW(values);
}

static void with_a_reduction(void)
{
    int sizes[6] = {40};
#pragma hicuda kernel reducing
    for (int round = 0; round < 5; round++) { // refused: resident
        int sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int i = 0; i < sizes[round]; i++) sum += i % 4;
        sizes[round + 1] = sum;
    }
#pragma hicuda kernel_end
    printf("%d\n", sizes[5]);
}

int main(void)
{
    for (int node = 0; node < N; node++) {
        first[node + 1] = first[node] + (node % 50 == 7 ? 90 : 1 + node % 3);
        for (int e = first[node]; e < first[node + 1]; e++) targets[e] = (node + 1 + e * e % 37) % (N - 20);
    }
    search_with_one_tail();
    search_with_two_queues();
    count_beside_the_bound();
    halve_all(1);
    halve_all(0);
    rows_by_level();
    with_a_reduction();
    return 0;
}
// opencl: barrier across blocks
