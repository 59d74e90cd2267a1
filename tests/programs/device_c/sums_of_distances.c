// Sums of abs(a - b) become one instruction, whatever holds the sum.
#include <stdio.h>
#include <stdlib.h>

#define N 64

static int next(int *counter) { return ++*counter * 7; }

int main(void)
{
    static unsigned char a[N + 1];
    static signed char b[N + 1];
    static int far[N];
    static long out[N][8];
    for (int i = 0; i < N; i++) a[i] = i * 37, b[i] = i * 91, far[i] = (i - 32) * 30000000;
#pragma hicuda kernel distances tblock(2) thread(32)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < N; i++) {
        int whole = -100, counter = i, at = 0, pair[2] = {1, 2};
        unsigned wraps = -5u;
        signed char narrow = 100;
        long wide = -1;
        struct { int low : 5; } field = {-3};
        const unsigned char *p = a + i;
        whole += abs(*p++ - b[i]);
        whole = abs(*p - b[i + 1]) + whole + abs(far[i] - i);
        wraps += abs(a[i] - b[i]);
        narrow += abs(a[i] - b[i]);
        wide += abs(far[i] - -far[i]);
        wide += abs(far[i] - -far[i]) + wide;
        field.low += abs(a[i] - b[i]);
        pair[at++] += abs(a[i] - b[i]);
        out[i][0] = whole;
        out[i][1] = wraps;
        out[i][2] = narrow;
        out[i][3] = wide;
        out[i][4] = field.low;
        out[i][5] = pair[0] * 1000 + pair[1] * 10 + at;
        out[i][6] = abs(next(&counter) - 200) - 300;
        out[i][7] = (abs(a[i] - b[i]) + -1000) / 3 + abs((int)(a[i] - 300u));
    }
#pragma hicuda kernel_end
    for (int i = 0; i < N; i++)
        for (int k = 0; k < 8; k++) printf("%ld%c", out[i][k], k < 7 ? ' ' : '\n');
    return 0;
}
