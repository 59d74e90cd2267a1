// As f2c writes it: every index, temporary and work array of a function is static.
#include <stdio.h>

enum { N = 150 };
static long a[N], b[N];

static void step(int by)
{
    static int i, k, rounds = 1;
    static long t, start = 3, w[3], v[2];
    static struct { long x, y; } pair;

#pragma hicuda kernel with_geometry tblock(3) thread(8)
    start += by;
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 0; i < N; i++) {
        t = a[i] + i + start - by;
        for (k = 0; k < 3; k++) w[k] = t + k;
        pair.x = w[0], pair.y = w[2];
        b[i] = pair.x * pair.y % 101;
    }
#pragma hicuda kernel_end
    start = 3;

    rounds++;
#pragma hicuda kernel without
    for (k = 0; k < rounds; k++)
#pragma hicuda loop_partition
        for (i = 0; i < N; i++) {
            w[0] = b[i], w[1] = t = k + by;
            a[i] += w[0] * w[1] + t;
        }
#pragma hicuda kernel_end

#pragma hicuda kernel found auto
    for (k = 0; k < rounds; k++) {
        t = a[k] % 5;
        for (i = 0; i < N; i++) {
            v[0] = a[i], v[1] = t;
            b[i] += v[0] * v[1];
        }
    }
#pragma hicuda kernel_end
}

int main(void)
{
    unsigned long sum = 0;
    step(1), step(2);
    for (int i = 0; i < N; i++) sum = (sum * 31 + a[i]) * 31 + b[i];
    printf("%lu\n", sum);
    return 0;
}
