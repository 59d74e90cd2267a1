// Each kernel has one race. Most give the right values on the cpu back end all the same.
#include <string.h>
#define N 64
int a[N + 1], b[N], keys[N], bins[4], grid[4][N], out[N], total[1];
struct flags { unsigned low : 4, high : 4; } bits[N];
struct { int count; char tag[3]; } cells[N];

static void bump(int *counter) { *counter += 1; } // fault: race bins: (through 'counter') // fix: atomic

int main(void)
{
    for (int i = 0; i < N; i++) keys[i] = i % 4;

#pragma hicuda kernel zeros tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread // fix: depend on each other through 'a'
    for (int i = 1; i < N; i++) a[i] += a[i - 1]; // fault: race a: i = 2 (thread 1 of block 0) reads a[1], which iteration i = 1
#pragma hicuda kernel_end

#pragma hicuda kernel read_then_written
#pragma hicuda loop_partition // fix: drop this 'loop_partition'
    for (int i = 0; i < N; i++) {
        int next = a[i + 1];
        a[i] = next; // fault: race a: i = 1 writes a[1], which iteration i = 0 reads on line 22
    }
#pragma hicuda kernel_end

#pragma hicuda kernel in_a_callee
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) bump(bins + keys[i]);
#pragma hicuda kernel_end

#pragma hicuda kernel equal_values_by_luck
#pragma hicuda loop_partition // fix: another array
    for (int i = 0; i < N; i++) out[keys[i]] = b[i]; // fault: race out: i = 4 writes out[0], which iteration i = 0 also writes
#pragma hicuda kernel_end

#pragma hicuda kernel two_flags
#pragma hicuda loop_partition // fix: 'total'
    for (int i = 0; i < N; i++)
        if (i < 9) total[0] = 1;
        else total[0] = 2; // fault: race total: i = 9 writes total[0]
#pragma hicuda kernel_end

#pragma hicuda kernel inner_loop
#pragma hicuda loop_partition
    for (int r = 0; r < 4; r++)
#pragma hicuda loop_partition // fix: through 'grid'
        for (int c = 0; c < N; c++)
            if (r == 3 && c) grid[r][c] = grid[r][c - 1]; // fault: race grid: r = 3, c = 2 reads grid[3][1]
#pragma hicuda kernel_end

#pragma hicuda kernel row_sum
#pragma hicuda loop_partition
    for (int r = 0; r < 4; r++) {
        int sum = 0;
#pragma hicuda loop_partition // fix: reduction(+: sum)
        for (int c = 0; c < N; c++)
            if (keys[c]) sum += grid[r][c]; // fault: race sum: r = 0, c = 2 updates sum
        out[r] = sum;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel no_barrier tblock(1) thread(N)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < N; i++) b[i] = 0; // fault: race b: which iteration j = 31 (thread 31 of block 0) reads on line 67
#pragma hicuda loop_partition over_thread
    for (int j = 0; j < N; j++) out[j] = b[N - 1 - j]; // fix: barrier' between line 65 and this line
#pragma hicuda kernel_end

#pragma hicuda kernel across_blocks tblock(2) thread(32) // fix: blocks cannot wait
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) b[i] = 0; // fault: race b: block 1
#pragma hicuda barrier
#pragma hicuda loop_partition over_tblock over_thread
    for (int j = 0; j < N; j++) out[j] = b[N - 1 - j];
#pragma hicuda kernel_end

#pragma hicuda kernel partial_sums tblock(1) thread(8)
    int own = 0;
#pragma hicuda loop_partition over_thread // fix: reduction(+: own)
    for (int i = 0; i < N; i++) own += i;
    total[0] = own; // fault: race total: each thread has its own 'own'
#pragma hicuda kernel_end

#pragma hicuda kernel read_beside_atomics
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
#pragma hicuda atomic
        total[0]++; // fault: race total: atomically updates total[0], which iteration i = 0 reads
        out[i] = total[0]; // fix: read it in a later kernel
    }
#pragma hicuda kernel_end

#pragma hicuda kernel tested_ticket
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        int slot = total[0] % N; // fault: race total: reads total[0] // fix: take it from the atomic statement
        if (slot < 0) continue;
        out[slot] = 1;
#pragma hicuda atomic
        total[0]++;
    }
#pragma hicuda kernel_end

    static struct body { float x, speed; } bodies[N];
#pragma hicuda kernel copied_member
#pragma hicuda loop_partition // fix: 'bodies'
    for (int i = 0; i < N; i++) {
        struct body other = bodies[0]; // fault: race bodies: reads bodies[0].speed
        bodies[i].speed = other.x + other.speed;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel one_byte
#pragma hicuda loop_partition // fix: 'bits'
    for (int i = 0; i < N; i++)
        if (i % 2) bits[i / 2].high = keys[i]; // fault: race bits: bits[0]
        else bits[i / 2].low = keys[i];
#pragma hicuda kernel_end

#pragma hicuda kernel members
#pragma hicuda loop_partition // fix: 'cells'
    for (int i = 0; i < N; i++) cells[keys[i]].tag[i < 8 ? i / 4 : 1] = i; // fault: race cells: i = 8 writes cells[0].tag[1]
#pragma hicuda kernel_end

#pragma hicuda kernel library
#pragma hicuda loop_partition // fix: 'b'
    for (int i = 0; i < N - 1; i++) memset(b + i, 0, 2 * sizeof *b); // fault: race b: i = 1 writes b[1]
#pragma hicuda kernel_end

#pragma hicuda kernel no_sum
#pragma hicuda loop_partition
    for (int r = 0; r < 4; r++) {
        int top = -1;
#pragma hicuda loop_partition // fix: add 'reduction(max: top)'
        for (int c = 0; c < N; c++)
            if (keys[c] > top) top = keys[c]; // fault: race top: reads top
        out[r] = top;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel largest_of_each
#pragma hicuda loop_partition // fix: add 'reduction(max: bins[*])'
    for (int i = 0; i < N; i++)
        if (i + N * N > bins[keys[i]]) bins[keys[i]] = i + N * N; // fault: race bins: bins[0]
#pragma hicuda kernel_end

    int running = 0;
#pragma hicuda kernel prefix_sum
#pragma hicuda loop_partition // fix: no reduction replaces
    for (int i = 0; i < N; i++) out[i] = running += keys[i]; // fault: race running: updates running
#pragma hicuda kernel_end

    unsigned seed = 1;
#pragma hicuda kernel generator tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread // fix: no reduction replaces
    for (int i = 0; i < N; i++) seed = seed * 69069 + i;
    total[0] = seed; // fault: race total: each thread has its own 'seed'
#pragma hicuda kernel_end

#pragma hicuda kernel right
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) out[i] = i + 100;
#pragma hicuda kernel_end
}
