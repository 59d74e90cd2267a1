// Other spellings of a counted loop, indices that are read afterwards, and counts near the limits of their types.
// args: 50
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static int v[12][128], last[2];
int global_index;

static void mark(void) { v[9][global_index] += global_index + 1; }

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 50, i, from = n / 10, down = -3, least = INT_MIN + n;
    unsigned most = UINT_MAX - n;
    size_t blocks = n / 16;
#pragma hicuda global alloc v[*][*] last[*] copyin
#pragma hicuda kernel forms tblock(blocks) thread(8)
#pragma hicuda loop_partition over_tblock over_thread
    for (i = 3; n > i; i = 2 + i) v[0][i] += i;
    last[0] = i;
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (i = n; i + 1 > from; i += down) v[1][i] += i;
    last[1] = i;
#pragma hicuda loop_partition over_tblock over_thread
    for (int k = from, stop = n + 7; k <= stop; k = k + from - 1) v[2][k] += k;
#pragma hicuda loop_partition over_tblock over_thread
    for (int k = 0; k < n / 3.0; k++) v[3][k] += k + 1;
#pragma hicuda loop_partition over_tblock over_thread
    for (int k = least; k < INT_MAX - 40000000; k += 40000000) v[4][(k + 2147483648L) / 40000000] += 1;
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
    for (unsigned u = most; u < UINT_MAX; u++) v[5][u - most] += u % 7;
#pragma hicuda loop_partition over_tblock over_thread
    for (unsigned char c = 250; c != 10; c++) v[6][c % 128] += c;
#pragma hicuda loop_partition over_tblock over_thread
    for (unsigned u = n; u > 2; u -= 3) v[7][u] += u;
#pragma hicuda loop_partition over_tblock over_thread
    for (short s = n; s != from; s += down) v[8][s] += s;
#pragma hicuda loop_partition over_tblock over_thread
    for (global_index = 0; global_index < n; ++global_index) mark();
#pragma hicuda loop_partition over_tblock over_thread
    for (int k = -1; k < (size_t)n; k++) v[10][k + 1] += 1;
    i = 4;
#pragma hicuda loop_partition over_tblock over_thread
    for (; i < n; i++) v[11][i] += i;
#pragma hicuda kernel_end
#pragma hicuda global copyout v[*][*] last[*]
    for (int row = 0; row < 12; row++) {
        long sum = 0;
        for (int k = 0; k < 128; k++) sum += (k + 1L) * v[row][k];
        printf("%ld\n", sum);
    }
    printf("%d %d\n", last[0], last[1]);
    return 0;
}
