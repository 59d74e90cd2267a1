// One vector plus a multiple of another.
#include "../common/bench.h"

static void triad(int n, float scale, const float *x, const float *y, float *z)
{
#pragma acc parallel loop present(x[:n], y[:n], z[:n])
#pragma hicuda kernel triad
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) z[i] = scale * x[i] + y[i];
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: triad LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    float scale = 0.7f, *x = random_floats(n, 1), *y = random_floats(n, 2), *z = poisoned(n, sizeof *z);

#pragma acc data copyin(x[:n], y[:n]) copy(z[:n])
#pragma hicuda global alloc x[0:n-1] y[0:n-1] z[0:n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(triad(n, scale, x, y, z));
#pragma hicuda global copyout z[0:n-1]

    for (int i = 0; i < n; i++) expect_near(i, z[i], (double)scale * x[i] + y[i], 2 * FLT_EPSILON);
    return passed();
}
