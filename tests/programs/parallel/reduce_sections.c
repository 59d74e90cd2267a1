// Sections in registers, in shared copies and in device memory; of constant and run-time size; whole and in part.
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define N 6000
#define MANY 20000

static unsigned char bytes[N];
static int keys[N], large[MANY], table[6][10], per_row[12][40];

static long weigh(const int *v, int n)
{
    long sum = 0;
    for (int i = 0; i < n; i++) sum += (i + 1L) * v[i];
    return sum;
}

static void bump(int *bins, int k) { bins[k]++; }

// The section is all that tells how much to copy.
static void bare_pointer(int *bins, int first, int count, int n)
{
#pragma hicuda kernel bare tblock(3) thread(70)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: bins[first:first+count-1])
    for (int i = 0; i < n; i++) bump(bins + first, keys[i] % count);
#pragma hicuda kernel_end
}

static void flat(int *grid, int height, int width)
{
#pragma hicuda shape grid[height][width]
#pragma hicuda kernel flat tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: grid[1:height-1][2:width-2])
    for (int i = 0; i < N; i++) grid[(1 + i % (height - 1)) * width + 2 + keys[i] % (width - 3)] += grid[2 * width] + grid[3];
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < N; i++) bytes[i] = i * i >> 3, keys[i] = i * 7919 % MANY;
    int counts[256] = {1}, signs[3] = {0}, flags[30] = {5}, peaks[16] = {0};
    unsigned char wrapping[10] = {0};
    short dips[11] = {0};
    float lows[20], centre[2] = {1, 2};
    double complex waves[9] = {0};
    for (int k = 0; k < 20; k++) lows[k] = k % 2 ? NAN : 500;
#pragma hicuda kernel kinds tblock(5) thread(3, 33)
#pragma hicuda loop_partition over_tblock over_thread reduction(+: counts[*], signs[*], wrapping[*], centre[*], waves[*]) \
    reduction(+: large[*], table[*][*]) reduction(min: lows[*], dips[1:10]) reduction(||: flags[*]) reduction(max: peaks[*])
    for (int i = 0; i < N; i++) {
        const unsigned char *next = &bytes[i];
        int *row = table[i % 6], k = keys[i];
        counts[*next++]++;
        signs[1 + (k > 9000) - (k < 3000)] += next[-1];
        wrapping[k % 10] = wrapping[k % 10] + 3;
        for (int d = 0; d < 2; d++) centre[d] += d ? 0.5f : bytes[i];
        waves[k % 9] += 1 + i * I;
        large[k] -= i;
        row[k % 10] += 2;
        lows[k % 20] = fminf(lows[k % 20], k);
        dips[1 + k % 10] = -k < dips[1 + k % 10] ? -k : dips[1 + k % 10];
        if (k % 7 == 0) flags[1 + k % 28] = 1;
        int old = peaks[k % 16];
        if (i > old) peaks[k % 16] = i;
    }
#pragma hicuda kernel_end
    printf("%ld %ld %ld %ld %ld ", weigh(counts, 256), weigh(signs, 3), weigh(flags, 30), weigh(peaks, 16), weigh(large, MANY));
    printf("%ld %.1f %.1f\n", weigh(table[0], 10) + weigh(table[5], 10), centre[0], centre[1]);
    for (int k = 0; k < 9; k++) printf("%d %d %g %g %g\n", wrapping[k], dips[k], lows[k], creal(waves[k]), cimag(waves[k]));

    int *heap = calloc(MANY, sizeof *heap);
    bare_pointer(heap, 0, 50, N);
    bare_pointer(heap, 7, MANY - 7, N);
    bare_pointer(heap, 3, 0, 0);
    flat(heap, 9, 12);
    printf("%ld\n", weigh(heap, MANY));
    free(heap);

    // A histogram for each row: in device memory, in a private array, and in a tile.
    int mode[12], tail[12];
#pragma hicuda kernel row_bins tblock(5) thread(50)
#pragma hicuda loop_partition over_tblock
    for (int r = 0; r < 12; r++) {
        int own[12] = {r}, pair[2] = {0, 1}, tile[20];
#pragma hicuda shared alloc tile[*]
#pragma hicuda loop_partition over_thread
        for (int k = 0; k < 20; k++) tile[k] = k;
#pragma hicuda loop_partition over_thread reduction(+: per_row[r][*], own[0:r], pair[*], tile[*])
        for (int i = r; i < N; i += 12) {
            per_row[r][keys[i] % 40]++;
            own[keys[i] % (r + 1)] += 2;
            pair[bytes[i] & 1] += i;
            tile[bytes[i] % 20]++;
        }
#pragma hicuda singular
        mode[r] = per_row[r][r] + own[0] + 3 * own[r] + pair[0] - pair[1];
        tail[r] = tile[r] + tile[19];
#pragma hicuda singular_end
#pragma hicuda barrier
#pragma hicuda shared remove tile
    }
#pragma hicuda kernel_end
    printf("%ld %ld %ld\n", weigh(per_row[11], 40), weigh(mode, 12), weigh(tail, 12));

    // An array from outside that each row fills before it reduces into it.
    int moments[2];
#pragma hicuda kernel scratch tblock(3) thread(2, 16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int r = 0; r < 12; r++) {
        moments[0] = moments[1] = r;
#pragma hicuda loop_partition over_thread reduction(+: moments[*])
        for (int k = 0; k < 40; k++) moments[0] += per_row[r][k], moments[1] += k * per_row[r][k];
        mode[r] = moments[1] - moments[0];
    }
#pragma hicuda kernel_end
    printf("%ld\n", weigh(mode, 12));
    return 0;
}
