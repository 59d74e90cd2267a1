// Half a red-black sweep over an m x n grid, in place. It reads and writes every sector.
#include "../common/bench.h"

static void sweep(int m, int n, float *u)
{
#pragma hicuda kernel sweep
#pragma hicuda loop_partition
    for (int i = 1; i < m - 1; i++)
#pragma hicuda loop_partition
        for (int j = 1 + i % 2; j < n - 1; j += 2)
            u[i * n + j] = 0.25f * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: sweep LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *u = random_floats(times(m, n), 1);

#pragma hicuda global alloc u[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(sweep(m, n, u));
#pragma hicuda global copyout u[0:m*n-1]

    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            int at = i * n + j, changes = i && j && i < m - 1 && j < n - 1 && (i + j) % 2;
            double sum = (double)random_float(1, at - n) + random_float(1, at + n) + random_float(1, at - 1) + random_float(1, at + 1);
            expect_near(at, u[at], changes ? sum / 4 : random_float(1, at), changes * SUM_TOLERANCE);
        }
    return passed();
}
