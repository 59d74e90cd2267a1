// The steps of a reduction tree need one round each, unless the tree is wider than the block or grows again.
#include <stdio.h>

static int narrow[256], wide[256], regrown[256];

int main(void)
{
    for (int i = 0; i < 256; i++) narrow[i] = wide[i] = regrown[i] = i * i % 97;
#pragma hicuda kernel trees tblock(1) thread(32)
    for (int half = 32; half > 0; half /= 2) {
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < half; t++) narrow[t] += narrow[t + half];
#pragma hicuda barrier
    }
    for (int half = 128; half > 0; half >>= 1) {
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < half; t++) wide[t] += wide[t + half];
#pragma hicuda barrier
    }
    int first = 1;
    for (int half = 16; half > 0; half /= 2) {
        if (first) half = 128;
        first = 0;
#pragma hicuda loop_partition over_thread
        for (int t = 0; t < half; t++) regrown[t] += regrown[t + half];
#pragma hicuda barrier
    }
#pragma hicuda kernel_end
    printf("%d %d %d\n", narrow[0], wide[0], regrown[0]);
    return 0;
}
