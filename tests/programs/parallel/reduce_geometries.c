// Each iteration counts once, however blocks and threads are laid out, and a row's result reaches all its threads.
#include <stdio.h>

#define ROWS 23
#define COLS 157

static int m[ROWS][COLS], out[ROWS][COLS], sums[ROWS];
static long grand;

static void show(const char *name)
{
    long weight = 0;
    for (int r = 0; r < ROWS; r++) {
        weight += (r + 1L) * sums[r];
        for (int c = 0; c < COLS; c++) weight += (r * COLS + c + 1L) * out[r][c];
    }
    printf("%s %ld\n", name, weight);
}

static void distributions(int blocks, int threads, int n)
{
    int a = 1, b = 2, c = 3;
    double d = 0.5, e = 1.5;
#pragma hicuda kernel siblings tblock(blocks) thread(threads)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: a, d)
    for (int i = 0; i < n; i++) a += m[0][i], d += m[1][i];
#pragma hicuda loop_partition over_tblock(CYCLIC) reduction(+: b, d)
    for (int i = n - 1; i >= 0; i -= 2) b += m[2][i], d += i;
#pragma hicuda loop_partition over_thread reduction(+: c, e)
    for (int i = 0; i < n; i++) {
        if (i % 3 == 0) continue;
        c += m[3][i];
        e -= m[4][i];
    }
#pragma hicuda kernel_end
    printf("%d %d %d %.1f %.1f\n", a, b, c, d, e);
}

// Groups of `width` threads straddle warps, and the last rows leave whole groups idle.
static void rows(int height, int width)
{
    float total = 0.25f;
#pragma hicuda kernel rows tblock(2) thread(height, width)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: total)
    for (int r = 0; r < ROWS; r++) {
        int sum = r;
        double peak = -1;
#pragma hicuda loop_partition over_thread reduction(+: sum) reduction(max: peak)
        for (int c = r; c < COLS; c++) {
            sum += m[r][c];
            if (m[r][c] * 0.5 * c > peak) peak = m[r][c] * 0.5 * c;
        }
        total += sum;
#pragma hicuda loop_partition over_thread
        for (int c = 0; c < COLS; c++) out[r][c] = sum - m[r][c] + (int)peak;
    }
#pragma hicuda kernel_end
    printf("%.2f ", total);
    show("rows");
}

static int row_sum(const int *row)
{
    int sum = 0;
#pragma hicuda loop_partition over_thread reduction(+: sum)
    for (int c = 0; c < COLS; c++) sum += row[c];
    return sum;
}

static void add_column(long *total, int c)
{
#pragma hicuda loop_partition over_tblock over_thread reduction(+: total[0])
    for (int r = 0; r < ROWS; r++) *total += m[r][c];
}

static void note(int x) { grand += x; }

int main(void)
{
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLS; c++) m[r][c] = (r * 5 + c * c) % 19;
    distributions(3, 50, COLS);
    distributions(200, 1, COLS);
    distributions(1, 1024, 100);
    distributions(7, 33, 1);
    distributions(2, 32, 0);
    int shapes[][2] = {{4, 32}, {8, 8}, {5, 3}, {3, 50}, {2, 64}, {1, 1000}, {40, 1}, {3, 16}, {32, 20}, {3, 96}};
    for (int n = 0; n < 10; n++) rows(shapes[n][0], shapes[n][1]);

    // Dimensions that the nest never uses, statements between its loops, and the clause said again.
    int count = 0, lowest = 99;
#pragma hicuda kernel spare tblock(3, 2, 2) thread(2, 5, 3)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: count) reduction(min: lowest)
    for (int r = 0; r < ROWS; r++) {
        count += 1000;
#pragma hicuda loop_partition over_tblock reduction(+: count)
        for (int c = 0; c < COLS; c++) count += m[r][c];
#pragma hicuda loop_partition over_thread
        for (int c = 0; c < COLS; c++) {
            count -= c;
            if (m[r][c] + r + 1 < lowest) lowest = m[r][c] + r + 1;
        }
    }
#pragma hicuda kernel_end
#pragma hicuda kernel updates_once tblock(3) thread(8, 4)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: count)
    for (int r = 0; r < ROWS; r++) count += sums[r] += r;
#pragma hicuda kernel_end
    printf("%d %d ", count, lowest);
    show("spare");

    // Old-style declarations, a condition that only some rows meet, and a sum that steers a loop.
    int r, c, sum, rounds;
#pragma hicuda kernel steered tblock(3) thread(4, 32)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (r = 0; r < ROWS; r++) {
        if (r % 4 == 1) continue;
        rounds = 0;
        do {
            sum = 0;
#pragma hicuda loop_partition over_thread reduction(+: sum)
            for (c = 0; c < COLS; c++) sum += m[r][c] >> rounds;
            rounds++;
        } while (sum > 20 * r);
        if (r % 3) rounds += 100 * row_sum(m[r]);
#pragma hicuda singular
        sums[r] += rounds;
#pragma hicuda singular_end
    }
#pragma hicuda kernel_end
    show("steered");

    // Loops and calls around a result that spans blocks, which the kernel also sets first.
    long columns = 77;
    float reset = 99;
#pragma hicuda kernel repeated tblock(5) thread(3)
    reset = 1;
    for (int step = 0; step < 4; step++) {
        add_column(&columns, step * 9);
#pragma hicuda loop_partition over_tblock over_thread reduction(+: reset, grand)
        for (int i = 0; i < COLS; i++) reset += m[step][i], note(i);
    }
#pragma hicuda kernel_end
    printf("%ld %.1f %ld\n", columns, reset, grand);

    // Elements that belong to one outer iteration: within a block, and across blocks.
#pragma hicuda kernel elements tblock(4) thread(2, 24)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < ROWS; i++) {
        sums[i] = i;
#pragma hicuda loop_partition over_thread reduction(+: sums[i])
        for (int j = 0; j < COLS; j++) sums[i] += m[i][j];
#pragma hicuda loop_partition over_thread
        for (int j = 0; j < COLS; j++) out[i][j] = sums[i] - j;
    }
#pragma hicuda kernel_end
#pragma hicuda kernel wide_elements tblock(5, 3) thread(32)
#pragma hicuda loop_partition over_tblock
    for (int i = 0; i < ROWS; i++)
#pragma hicuda loop_partition over_tblock over_thread reduction(^: sums[i])
        for (int j = 0; j < COLS; j++) sums[i] ^= m[i][j] * j;
#pragma hicuda kernel_end
    show("elements");

    // One block may use its result at once, also when the host wants it.
    int all = 5;
#pragma hicuda kernel one_block tblock(1) thread(70)
#pragma hicuda loop_partition over_thread reduction(+: all)
    for (int j = 0; j < COLS; j++) all += m[7][j];
#pragma hicuda loop_partition over_thread
    for (int j = 0; j < COLS; j++) out[0][j] = all - j;
#pragma hicuda kernel_end
    printf("%d ", all);
    show("one block");

    // Tiles beside a reduction, and a grid that runs in slices.
    long smooth = 0;
    double sliced = 5;
#pragma hicuda kernel tiled tblock(2) thread(48)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: smooth)
    for (int j = 1; j < COLS - 1; j++) {
#pragma hicuda shared alloc m[3][j-1:j+1] copyin
#pragma hicuda barrier
        smooth += m[3][j - 1] * m[3][j + 1] * j;
#pragma hicuda barrier
#pragma hicuda shared remove m
    }
#pragma hicuda kernel_end
#pragma hicuda kernel slices tblock(70000, 2) thread(2)
    sliced = 0.5;
#pragma hicuda loop_partition over_tblock reduction(+: sliced)
    for (int i = 0; i < 70001; i++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int j = 0; j < 3; j++) sliced += i + j;
#pragma hicuda kernel_end
    printf("%ld %.1f\n", smooth, sliced);
    return 0;
}
