// A weighted mean of two m x n matrices, written column by column although they are stored by rows.
#include "../common/bench.h"

static void blend(int m, int n, float weight, const float *a, const float *b, float *c)
{
#pragma acc parallel loop collapse(2) present(a[:m*n], b[:m*n], c[:m*n])
#pragma hicuda kernel blend
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++)
#pragma hicuda loop_partition
        for (int i = 0; i < m; i++) c[i * n + j] = weight * a[i * n + j] + (1 - weight) * b[i * n + j];
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: blend LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]), count = times(m, n);
    float weight = 0.3f, *a = random_floats(count, 1), *b = random_floats(count, 2);
    float *c = poisoned(count, sizeof *c);

#pragma acc data copyin(a[:count], b[:count]) copy(c[:count])
#pragma hicuda global alloc a[0:count-1] b[0:count-1] c[0:count-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(blend(m, n, weight, a, b, c));
#pragma hicuda global copyout c[0:count-1]

    for (int i = 0; i < count; i++)
        expect_near(i, c[i], b[i] + weight * ((double)a[i] - b[i]), 2 * FLT_EPSILON);
    return passed();
}
