// The program's own names are also those of functions that the runtime and the drivers call.
// flags: -fno-builtin
#include <stdio.h>

double time = 0.5, log = 3;
float link[64], access[64];
int kill;

void read(float *values, int count)
{
    for (int i = 0; i < count; i++) values[i] = i;
}

void write(const float *values, int count)
{
    printf("%g %g\n", values[1], values[count - 1]);
}

int open(int door) { return door + kill++; }
double sincos(double angle) { return angle * (1 - angle); }
float close(float value) { return value - 1; }

int main(void)
{
    read(link, 64);
    for (int round = 0; round < 2; round++) {
        time += open(round) + sincos(0.5);
#pragma hicuda kernel advance
#pragma hicuda loop_partition
        for (int i = 0; i < 64; i++) access[i] += close(link[i]) * time + log;
#pragma hicuda kernel_end
    }
    write(access, 64);
    return 0;
}
