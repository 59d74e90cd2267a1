// The min-plus product of an m x k and a k x n matrix: the shortest paths of two steps.
#include "../common/bench.h"

static void shortest(int m, int n, int k, const float *a, const float *b, float *c)
{
#pragma acc parallel loop collapse(2) present(a[:m*k], b[:k*n], c[:m*n])
#pragma hicuda kernel minplus
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float best = FLT_MAX;
            for (int p = 0; p < k; p++) best = fminf(best, a[i * k + p] + b[p * n + j]);
            c[i * n + j] = best;
        }
#pragma hicuda kernel_end
}

static void check(int m, int n, int k, const float *a, const float *b, const float *c)
{
    expect_all_written(c, m * n, sizeof *c);
    for (int sample = 0; sample < SAMPLES; sample++) {
        int i = sampled(sample, 0, m), j = sampled(sample, 1, n);
        double best = DBL_MAX;
        for (int p = 0; p < k; p++) {
            double length = (double)a[i * k + p] + b[p * n + j];
            if (length < best) best = length;
        }
        expect_near(i * n + j, c[i * n + j], best, FLT_EPSILON * fabs(best));
    }
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: minplus LAUNCHES M N K");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]), k = count_of(argv[4]);
    float *a = random_floats(times(m, k), 1), *b = random_floats(times(k, n), 2);
    float *c = poisoned(times(m, n), sizeof *c);
    // Positive lengths, so that a tile padded with zeros would give a wrong minimum.
    for (int i = 0; i < m * k; i++) a[i] += 2;
    for (int i = 0; i < k * n; i++) b[i] += 2;

#pragma acc data copyin(a[:m*k], b[:k*n]) copy(c[:m*n])
#pragma hicuda global alloc a[0:m*k-1] b[0:k*n-1] c[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(shortest(m, n, k, a, b, c));
#pragma hicuda global copyout c[0:m*n-1]

    check(m, n, k, a, b, c);
    return passed();
}
