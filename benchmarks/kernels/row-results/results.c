// The sum in double of each row of an m x n matrix of floats or, with -DARGMAX, where its first maximum lies.
#include "../common/bench.h"

static void results(int m, int n, const float *in, double *out)
{
#pragma hicuda kernel results
#pragma hicuda loop_partition
    for (int i = 0; i < m; i++) {
#ifdef ARGMAX
        float largest = -INFINITY;
        int result = 0;
#define STEP(j) if (in[i * n + j] > largest) largest = in[i * n + j], result = j
#else
        double result = 0;
#define STEP(j) result += in[i * n + j]
#endif
        for (int j = 0; j < n; j++) STEP(j);
        out[i] = result;
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: results LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), 1);
    double *out = poisoned(m, sizeof *out);
    in[0] = in[m * n - 1] = 2; // maxima at both ends of a row

#pragma hicuda global alloc in[0:m*n-1] out[0:m-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(results(m, n, in, out));
#pragma hicuda global copyout out[0:m-1]

    // These floats add up exactly in a double.
    for (int i = 0; i < m; i++) {
        const float *row = in + i * n;
        double sum = 0;
        int best = n - 1;
        for (int j = n - 1; j >= 0; j--) sum += row[j], best = row[j] >= row[best] ? j : best;
#ifdef ARGMAX
        expect_near(i, out[i], best, 0);
#else
        expect_near(i, out[i], sum, 0);
#endif
    }
    return passed();
}
