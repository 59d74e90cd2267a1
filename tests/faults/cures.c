// Each race has a cure that the compiler accepts, beside one that it would refuse or that would not help.
#include <stdio.h>
#define N 64
int keys[N], count[4], list[4 * N], level[4], head[4], next[N], seen[4], wave[N], out[N], best, where;
struct tally { long hits; double dose[4]; } whole, split;
struct { int count; } cells[4];

static void score(struct tally *t, int k)
{
    t->dose[k] += 1; // fault: race whole.dose: updates whole.dose[0] // fix: atomic' before this statement$
}

static void histogram(int *bins)
{
#pragma hicuda kernel by_another_name
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) bins[keys[i]]++; // fault: race count: (through 'bins') // fix: reduction(+: bins[...])
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < N; i++) keys[i] = i % 4;
#pragma hicuda global alloc whole split count[*] best where copyin
    histogram(count);

#pragma hicuda kernel member_in_a_callee tblock(1) thread(N)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) score(&whole, keys[i]);
#pragma hicuda kernel_end
#pragma hicuda global copyout whole
    printf("%g\n", whole.dose[0]);

#pragma hicuda kernel member
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) split.dose[keys[i]] += 1; // fault: race split.dose: split.dose[0] // fix: reduction(+: split.dose[*])
#pragma hicuda kernel_end

#pragma hicuda kernel array_of_structs
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) cells[keys[i]].count++; // fault: race cells: cells[0].count // fix: atomic' before this statement$
#pragma hicuda kernel_end

#pragma hicuda kernel value_used
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        int k;
        k = count[keys[i]]++; // fault: race count: count[0] // fix: atomic' before this statement$
        list[keys[i] * N + k] = i;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel within_a_subscript
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) list[keys[i] * N + count[keys[i]]++] = i; // fault: race count: count[0] // fix: a statement of its own
#pragma hicuda kernel_end

#pragma hicuda kernel compare_and_swap
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        int k = keys[i], old;
        { old = level[k]; if (level[k] == 0) level[k] = i + 1; } // fault: race level: level[0] // fix: atomic' before this statement;
        out[i] = old;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel exchange
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        next[i] = head[keys[i]]; // fault: race head: head[0] // fix: this statement and the next, in braces
        head[keys[i]] = i;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel test_and_set
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++)
        if (!seen[keys[i]]) { // fault: race seen: seen[0] // fix: test and set 'seen' in one
            seen[keys[i]] = 1;
            out[i] = 1;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel place_of_the_largest
#pragma hicuda loop_partition // fix: no reduction carries 'where' along with 'best'
    for (int i = 0; i < N; i++)
        if (i + 1 > best) { best = i + 1; where = i; } // fault: race best: best
#pragma hicuda kernel_end

#pragma hicuda kernel butterflies tblock(1) thread(N / 2)
    for (int width = 1; width < N; width *= 2) {
#pragma hicuda loop_partition over_thread // fix: barrier' after this loop, before it runs again
        for (int i = 0; i < N / 2; i++) {
            int p = 2 * i - i % width, u = wave[p], t = wave[p + width]; // fault: race wave: wave[2]
            wave[p] = u + t, wave[p + width] = u - t;
        }
    }
#pragma hicuda kernel_end
}
