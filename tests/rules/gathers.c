// A filter given as a list of taps: its iterations share the list, and none of the data.
#include <stdio.h>

enum { SIDE = 70, TAPS = 11 };
static int image[SIDE * SIDE], out[SIDE * SIDE], offsets[TAPS], weights[TAPS];

static void filter(int side, int taps)
{
#pragma hicuda kernel filter
#pragma hicuda loop_partition
    for (int y = 2; y < side - 2; y++)
#pragma hicuda loop_partition
        for (int x = 2; x < side - 2; x++) {
            int sum = 0;
            for (int t = 0; t < taps; t++) // refused: stage
                sum += weights[t] * image[y * side + x + offsets[t]];
            out[y * side + x] = sum;
        }
#pragma hicuda kernel_end
}

int main(void)
{
    for (int i = 0; i < SIDE * SIDE; i++) image[i] = i * 7 % 101;
    for (int t = 0; t < TAPS; t++) offsets[t] = (t % 5 - 2) * SIDE + t % 3 - 1, weights[t] = t - 4;
    filter(SIDE, TAPS);
    unsigned sum = 0;
    for (int i = 0; i < SIDE * SIDE; i++) sum = sum * 31 + out[i];
    printf("%u\n", sum);
    return 0;
}
