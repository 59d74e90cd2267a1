// 1 / sqrtf(x) keeps its bits, for extreme arguments too.
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 1 << 16 };
static float in[COUNT], out[COUNT], other[COUNT];

static unsigned digest(const float *values)
{
    unsigned sum = 0, bits;
    for (int i = 0; i < COUNT; i++) {
        memcpy(&bits, &values[i], sizeof bits);
        sum = sum * 31 + (isnan(values[i]) ? 1 : bits);
    }
    return sum;
}

int main(void)
{
    // Every exponent and both signs: zeros, infinities, and the neighbours of each power of two.
    for (unsigned i = 0; i < COUNT; i++) {
        unsigned n = i & 127, bits = (i >> 7 << 23) + (n < 8 ? n - 4 : i * 2654435761u >> 9);
        memcpy(&in[i], &bits, sizeof bits);
    }
#pragma hicuda kernel roots
#pragma hicuda loop_partition
    for (int i = 0; i < COUNT; i++) {
        float a = 1 / sqrtf(in[i]); // applied: inverse-root
        float b = 1.0f / sqrtf(-in[i]); // applied: inverse-root
        out[i] = i % 3 ? a : b;
        other[i] = i % 2 ? 3 / sqrtf(in[i]) : (float)(1.0 / sqrtf(in[i]));
    }
#pragma hicuda kernel_end
    printf("%u %u\n", digest(out), digest(other));
    return 0;
}
