// The Euclidean distance from each of m points to each of n others, in d dimensions.
#include "../common/bench.h"

static void measure(int m, int n, int d, const float *x, const float *y, float *distance)
{
#pragma acc parallel loop collapse(2) present(x[:m*d], y[:n*d], distance[:m*n])
#pragma hicuda kernel distances
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            float square = 0;
            for (int p = 0; p < d; p++) {
                float gap = x[i * d + p] - y[j * d + p];
                square += gap * gap;
            }
            distance[i * n + j] = sqrtf(square);
        }
#pragma hicuda kernel_end
}

static void check(int m, int n, int d, const float *x, const float *y, const float *distance)
{
    expect_all_written(distance, m * n, sizeof *distance);
    for (int sample = 0; sample < SAMPLES; sample++) {
        int i = sampled(sample, 0, m), j = sampled(sample, 1, n);
        double square = 0;
        for (int p = 0; p < d; p++) square += pow((double)x[i * d + p] - y[j * d + p], 2);
        expect_near(i * n + j, distance[i * n + j], sqrt(square), (4 + sqrt(d)) * FLT_EPSILON * sqrt(square));
    }
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: distance LAUNCHES M N D");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]), d = count_of(argv[4]);
    float *x = random_floats(times(m, d), 1), *y = random_floats(times(n, d), 2);
    float *distance = poisoned(times(m, n), sizeof *distance);

#pragma acc data copyin(x[:m*d], y[:n*d]) copy(distance[:m*n])
#pragma hicuda global alloc x[0:m*d-1] y[0:n*d-1] distance[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(measure(m, n, d, x, y, distance));
#pragma hicuda global copyout distance[0:m*n-1]

    check(m, n, d, x, y, distance);
    return passed();
}
