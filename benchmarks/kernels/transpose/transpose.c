// The transpose of an m x n matrix.
#include "../common/bench.h"

#define SEED 1

static void transpose(int m, int n, const float *in, float *out)
{
#pragma acc parallel loop collapse(2) present(in[:m*n], out[:m*n])
#pragma hicuda kernel transpose
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) out[j * m + i] = in[i * n + j];
#pragma hicuda kernel_end
}

// Making the input again is quicker than reading it by columns.
static void check(int m, int n, const float *out)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) expect_near(j * m + i, out[j * m + i], random_float(SEED, i * n + j), 0);
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: transpose LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), SEED), *out = poisoned(m * n, sizeof *out);

#pragma acc data copyin(in[:m*n]) copy(out[:m*n])
#pragma hicuda global alloc in[0:m*n-1] out[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(transpose(m, n, in, out));
#pragma hicuda global copyout out[0:m*n-1]

    check(m, n, out);
    return passed();
}
