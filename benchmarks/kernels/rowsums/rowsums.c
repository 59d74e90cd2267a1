// The sum of each row of an m x n matrix, by a reduction inside a parallel loop.
#include "rowsums.h"

static void add_rows(int m, int n, const float *a, float *sums)
{
#pragma hicuda kernel rowsums
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
        float sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i * n + j];
        sums[i] = sum;
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: rowsums LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *a = random_floats(times(m, n), 1), *sums = poisoned(m, sizeof *sums);

#pragma hicuda global alloc a[0:m*n-1] sums[0:m-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(add_rows(m, n, a, sums));
#pragma hicuda global copyout sums[0:m-1]

    check_sums(m, n, a, sums);
    return passed();
}
