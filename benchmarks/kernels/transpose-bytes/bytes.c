// The transpose of an m x n image of bytes.
#include "../common/bench.h"

static void transpose(int m, int n, const uint8_t *in, uint8_t *out)
{
#pragma hicuda kernel transpose_bytes
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) out[j * m + i] = in[i * n + j];
#pragma hicuda kernel_end
}

// Never 255, which an unwritten element holds.
static uint8_t pixel(int index) { return random_bits(1, index) >> 25; }

int main(int argc, char **argv)
{
    require(argc == 4, "usage: bytes LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    uint8_t *in = allocate(times(m, n), 1), *out = poisoned(m * n, 1);
    for (int i = 0; i < m * n; i++) in[i] = pixel(i);

#pragma hicuda global alloc in[0:m*n-1] out[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(transpose(m, n, in, out));
#pragma hicuda global copyout out[0:m*n-1]

    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            if (out[j * m + i] != pixel(i * n + j)) expect_near(j * m + i, out[j * m + i], pixel(i * n + j), 0);
    return passed();
}
