// Constant copies that are uploaded elsewhere, refreshed in parts, boxed, or fill constant memory exactly.
#include <stdio.h>
#include <stdlib.h>

static float taps[5];
static int box[50][400], out[40];

static void set_taps(int seed)
{
    for (int k = 0; k < 5; k++) taps[k] = seed + k;
#pragma hicuda constant copyin taps[*]
}

static void apply(const short *table, int from)
{
#pragma hicuda kernel through_parameter tblock(2) thread(16)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < 40; i++) out[i] += table[from + i % 10] * taps[i % 5] + box[2 + i % 40][i % 3];
#pragma hicuda kernel_end
}

int main(void)
{
    short *table = malloc(100 * sizeof *table);
    char *bytes = malloc(65536 - 24);
    double three[3] = {1.5, 2.5, 4};
    for (int k = 0; k < 100; k++) table[k] = k * k % 23, box[k % 50][k % 3] = k;
    for (int k = 0; k < 65536 - 24; k++) bytes[k] = k % 101;
#pragma hicuda global alloc out[*] copyin
#pragma hicuda constant copyin box[2:41][0:2]
    for (int from = 0; from < 30; from += 10) {
        set_taps(from);
#pragma hicuda constant copyin table[from:from+9]
        apply(table, from);
    }
#pragma hicuda constant remove table taps box
#pragma hicuda constant copyin bytes[0:65536-25] three[*]
    const double *end = three + 3;
#pragma hicuda kernel full tblock(1) thread(64)
#pragma hicuda loop_partition over_thread
    for (int i = 0; i < 40; i++) out[i] += bytes[65536 - 25 - 1000 * i] * three[i % (end - three)];
#pragma hicuda kernel_end
#pragma hicuda global copyout out[*]
    long sum = 0;
    for (int i = 0; i < 40; i++) sum += (i + 1L) * out[i];
    printf("%ld\n", sum);
    return 0;
}
