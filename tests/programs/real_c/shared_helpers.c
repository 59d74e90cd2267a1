// Helpers that take work arrays in one call and data in another, and temporaries that only helpers use.
#include <stdio.h>
#include <string.h>

enum { N = 120 };
typedef struct { long density, speed; } State;
static long x[N][3], y[N], slope[3], middle[3], kept[3], sums[3], square;
static State left;
static struct { long work[2], out[N]; } common;

static void rotate(const long *in, long *out) { out[0] = in[1], out[1] = in[2], out[2] = 2 * in[0]; }
static void copy(long *out, const long *in) { memcpy(out, in, 3 * sizeof *out); }
static void clear(long *p, int n) { while (n--) *p++ = 1; }
static void load(State *state, int i) { state->density = y[i] % 7, state->speed = i; }
static long flux(void) { return left.density * left.speed; }
static long squared(long value) { return square = value % 100, square * square; }
static void cell(int i) { common.work[1] += y[i], common.out[i] = common.work[0] + common.work[1]; }

static void step(void)
{
#pragma hicuda kernel midpoint tblock(4) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        rotate(x[i], slope);
        for (int k = 0; k < 3; k++) middle[k] = x[i][k] + slope[k] + i;
        rotate(middle, slope);
        copy(kept, slope);
        copy(x[i], kept);
        y[i] += kept[0];
    }
#pragma hicuda kernel_end

#pragma hicuda kernel fluxes
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) load(&left, i), y[i] += flux() + squared(y[i]);
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) clear(common.work, 2), cell(i), y[i] -= squared(i);
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) clear(sums, 3), clear(x[i], 1), sums[1] += y[i], x[i][0] += sums[1];
#pragma hicuda kernel_end
}

int main(void)
{
    unsigned long sum = 0;
    step(), step();
    for (int i = 0; i < N; i++) sum = sum * 31 + x[i][2] + 3 * y[i] + 5 * common.out[i];
    printf("%lu\n", sum);
    return 0;
}
