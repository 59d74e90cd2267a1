// Add n floats into 13 bins, by their size.
#include "../common/bench.h"

#define BINS 13

static void add(int n, const float *in, float *sums)
{
#pragma hicuda kernel add
#pragma hicuda loop_partition reduction(+: sums[0:BINS-1])
    for (int i = 0; i < n; i++) sums[(int)(fabsf(in[i]) * (BINS - 0.5f))] += in[i];
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: bins LAUNCHES N");
    int launches = count_of(argv[1]), n = count_of(argv[2]);
    float *in = random_floats(n, 1), sums[BINS] = {0};

#pragma hicuda global alloc in[0:n-1] sums[*] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(add(n, in, sums));
#pragma hicuda global copyout sums[*]

    double exact[BINS] = {0}, magnitudes[BINS] = {0};
    for (int i = 0; i < n; i++) {
        int bin = fabsf(in[i]) * (BINS - 0.5f);
        exact[bin] += in[i], magnitudes[bin] += fabsf(in[i]);
    }
    for (int bin = 0; bin < BINS; bin++) expect_near(bin, sums[bin] / launches, exact[bin], magnitudes[bin] * SUM_TOLERANCE);
    return passed();
}
