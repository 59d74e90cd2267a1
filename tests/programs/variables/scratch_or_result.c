// Outside arrays are private when they are working space, however they are indexed, and shared when they are results.
#include <stdio.h>

#define N 64

static int table[4] = {1, 2, 3, 4}, scale = 4;

static void upload(void)
{
#pragma hicuda constant copyin table[*] scale
}

static void discard(void)
{
#pragma hicuda constant remove table scale
}

static void double_table(void)
{
#pragma hicuda kernel no_longer_constant tblock(1) thread(4)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 4; i++) {
        scale = i + 2;
        table[i] *= scale;
    }
#pragma hicuda kernel_end
}

static void set(int *to, int value) { int *alias = to; *alias = value; }

int main(void)
{
    int a[N], b[N], i, j, k, x, y, t;
    int border[N], reused[4], window[3], prefix[8], rotated[4], cleared[4], block[4][4];
    for (i = 0; i < N; i++) a[i] = i * i + 1;
    set(&t, 0);
    upload();
#pragma hicuda kernel produce tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 0; i < N; i++) {
        if (i == 0) border[0] = 7;
        else border[i] = i * scale, border[i] *= table[i % 4];
        for (k = 0; k < 4; k++) rotated[(k + i) % 4] = a[i] + k;
        for (k = i % 8; k >= 0; k--) prefix[k] = a[i] + k;
        b[i] = rotated[0] + 2 * rotated[1] + prefix[0];
    }
#pragma hicuda kernel_end
    discard();
    double_table();
    for (int pass = 0; pass < 2; pass++) {
#pragma hicuda kernel consume tblock(2) thread(8)
        for (k = 0; k < 4; k++) cleared[k] = 0;
#pragma hicuda loop_partition over_tblock over_thread
        for (i = 0; i < N; i++) {
            t = border[i];
            border[i] = 0;
            for (k = i; k < N; k++) t += a[k];
            for (k = 0; k < 4; k++) reused[k] = t + k, cleared[k] = i - k;
            for (k = i - 1; k <= i + 1; k++) window[k - i + 1] = k < 0 || k >= N ? 0 : a[k];
#pragma hicuda barrier
            b[i] += reused[i & 3] + cleared[i & 3] + window[0] + 2 * window[2];
        }
#pragma hicuda kernel_end
    }
#pragma hicuda kernel transpose tblock(2) thread(8)
#pragma hicuda loop_partition over_tblock
    for (i = 0; i < 8; i += 4)
#pragma hicuda loop_partition over_thread
        for (j = 0; j < 8; j += 4) {
            for (x = i; x < i + 4; x++)
                for (y = j; y < j + 4; y++) block[x - i][y - j] = a[x * 8 + y];
            for (x = 0; x < 4; x++)
                for (y = 0; y < 4; y++) b[(i + x) * 8 + j + y] += block[y][x];
        }
#pragma hicuda kernel_end
    for (k = 0; k < 4; k++) reused[k] = table[k];
    long sum = 0;
    for (i = 0; i < N; i++) sum += (i + 1L) * (b[i] + reused[i % 4]);
    printf("%ld\n", sum);
    return 0;
}
