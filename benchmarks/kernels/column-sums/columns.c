// The sum of each column of a tall and narrow m x n matrix, by a reduction inside a parallel loop.
#include "../common/bench.h"

static void add_columns(int m, int n, const float *a, float *sums)
{
#pragma hicuda kernel column_sums
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++) {
        float sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int i = 0; i < m; i++) sum += a[i * n + j];
        sums[j] = sum;
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: columns LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    require(m <= 1 << 22, "error: the sums of so many rows would not be exact");
    // Whole numbers up to 4, whose sums are exact in any order: a tolerance would hide a lost row.
    float *a = allocate(times(m, n), sizeof *a), *sums = poisoned(n, sizeof *sums);
    double *expected = zeros(n, sizeof *expected);
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) expected[j] += a[i * n + j] = 1 + (random_bits(1, i * n + j) >> 30);

#pragma hicuda global alloc a[0:m*n-1] sums[0:n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(add_columns(m, n, a, sums));
#pragma hicuda global copyout sums[0:n-1]

    for (int j = 0; j < n; j++) expect_near(j, sums[j], expected[j], 0);
    return passed();
}
