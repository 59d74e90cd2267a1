// Work arrays at file scope that helpers fill or read, in kernels that run more than once.
#include <stdio.h>

enum { N = 200, ORDER = 5 };
static long out[N], powers[ORDER], weights[2], pair[2];

static long weighted(long x) { return x * weights[0] + weights[1]; }

static void fill_powers(long x)
{
    powers[0] = 1;
    for (int p = 1; p < ORDER; p++) powers[p] = powers[p - 1] * x % 1009;
}

static long series(long x)
{
    long sum = 0;
    fill_powers(x);
    for (int p = 0; p < ORDER; p++) sum += powers[p] * (p + 1);
    return sum;
}

static void set(long *to, long x) { to[0] = x, to[1] = x * x; }
static long difference(long x) { return set(pair, x), pair[1] - pair[0]; }

static void step(int t)
{
#pragma hicuda kernel read_in_callee
#pragma hicuda loop_partition
    for (int i = 0; i < N; i++) {
        weights[0] = i + t, weights[1] = i % 7;
        out[i] = weighted(out[i]) % 1009;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel filled_in_callee tblock(4) thread(50)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) out[i] += series(i + t) + difference(i);
#pragma hicuda kernel_end
}

int main(void)
{
    unsigned long sum = 0;
    for (int t = 0; t < 3; t++) step(t);
    for (int i = 0; i < N; i++) sum = sum * 31 + out[i];
    printf("%lu\n", sum);
    return 0;
}
