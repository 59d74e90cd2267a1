// Subscripts that count from a time stamp or a first id. Without its constant, each would overflow.
#include <stdio.h>

#define EPOCH 2147483000
#define FIRST_ID 1000000
enum { ROWS = 5, WIDTH = 4000, COUNT = 40 };

static short table[ROWS * WIDTH];
static int stamps[COUNT], ids[COUNT], sums[COUNT][11];

static int since(int stamp, int start) { return stamp - start; }
static int epoch(void) { return EPOCH; }

struct Cell { int row, column; };
static struct Cell locate(int id, int k) { return (struct Cell){id - FIRST_ID, k}; }
static void row_of(int id, int *row) { *row = id - FIRST_ID; }

static int flat(int row, int column, int bytes)
{
    int k = row;
    k = k * 10 + column % 10;
    k = k * (bytes / 20) + column;
    return k;
}

static void look_up(int n)
{
#pragma hicuda kernel written_out tblock(2) thread(COUNT / 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < COUNT; r++) {
        const int stamp = stamps[r], id = ids[r];
        sums[r][0] = table[r * n + (stamp - EPOCH)] + table[r * n + (stamp - EPOCH - 1)];
        sums[r][1] = table[(id - FIRST_ID) * WIDTH + r] + table[(id - FIRST_ID - 1) * WIDTH + r];
    }
#pragma hicuda kernel_end

#pragma hicuda kernel in_variables
#pragma hicuda loop_partition
    for (int r = 0; r < COUNT; r++) {
        const int width = WIDTH;
        int age = stamps[r], row = ids[r] - FIRST_ID;
        age -= EPOCH;
        sums[r][2] = table[r * n + age] + table[r * n + age - 1];
        sums[r][3] = table[row * width + r] + table[(row - 1) * width + r];
    }
#pragma hicuda kernel_end

#pragma hicuda kernel in_calls tblock(2) thread(COUNT / 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < COUNT; r++) {
        const int age = since(stamps[r], epoch());
        sums[r][4] = table[r * n + age] + table[r * n + age - 1];
    }
#pragma hicuda kernel_end

#pragma hicuda kernel unsigned_difference tblock(2) thread(COUNT / 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < COUNT; r++) {
        const int age = (unsigned)stamps[r] - EPOCH;
        sums[r][5] = table[r * n + age] + table[r * n + age - 1];
    }
#pragma hicuda kernel_end

#pragma hicuda kernel in_aggregates tblock(2) thread(COUNT / 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < COUNT; r++) {
        const struct Cell cell = locate(ids[r], r);
        const double origin[2] = {2.147483e9, 1};
        int row, age = stamps[r] - (int)origin[0];
        row_of(ids[COUNT - 1 - r], &row);
        sums[r][7] = table[cell.row * WIDTH + cell.column] + table[(cell.row - 1) * WIDTH + cell.column];
        sums[r][8] = table[row * WIDTH + r] + table[(row - 1) * WIDTH + r] + table[r * n + age] + table[r * n + age - 1];
    }
#pragma hicuda kernel_end

#pragma hicuda kernel in_steps tblock(2) thread(COUNT / 2)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < COUNT; r++) {
        sums[r][9] = table[flat(ids[r] - FIRST_ID, r, 2 * WIDTH)] + table[flat(ids[r] - FIRST_ID - 1, r, 2 * WIDTH)];
        int wrapped = r * 50;
        wrapped += 0x7fffff00u; // the sum is unsigned, so it may wrap
        sums[r][10] = wrapped < r * 50;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel in_a_loop
#pragma hicuda loop_partition
    for (int r = 0; r < COUNT; r++) {
        int sum = 0;
        for (int t = EPOCH + 2; t < stamps[r]; t++) sum += table[r * n + (t - EPOCH)] * table[r * n + (t - EPOCH - 2)] % 11;
        sums[r][6] = sum;
    }
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < ROWS * WIDTH; i++) table[i] = i * 7 % 101;
    for (int r = 0; r < COUNT; r++) stamps[r] = EPOCH + 1 + r * 13 % 97, ids[r] = FIRST_ID + 1 + r % (ROWS - 1);
    look_up(400);
    for (int r = 0; r < COUNT; r++)
        for (int k = 0; k < 11; k++) printf("%d%c", sums[r][k], k < 10 ? ' ' : '\n');
    return 0;
}
