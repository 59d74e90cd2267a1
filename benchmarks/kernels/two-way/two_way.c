// One pass over an m x n matrix that writes a copy of it, and twice its transpose.
#include "../common/bench.h"

#define SEED 1

static void spread(int m, int n, const float *in, float *copy, float *turned)
{
#pragma hicuda kernel two_way
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            copy[i * n + j] = in[i * n + j];
            turned[j * m + i] = 2 * in[i * n + j];
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: two_way LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), SEED);
    float *copy = poisoned(m * n, sizeof *copy), *turned = poisoned(m * n, sizeof *turned);

#pragma hicuda global alloc in[0:m*n-1] copy[0:m*n-1] turned[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(spread(m, n, in, copy, turned));
#pragma hicuda global copyout copy[0:m*n-1] turned[0:m*n-1]

    for (int i = 0; i < m * n; i++) expect_near(i, copy[i], in[i], 0);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++)
            expect_near(j * m + i, turned[j * m + i], 2 * random_float(SEED, i * n + j), 0);
    return passed();
}
