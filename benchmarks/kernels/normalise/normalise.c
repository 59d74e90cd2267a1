// Divide each row of an m x n matrix by its sum or, with -DSOFTMAX, take its softmax. -DCOLUMNS works on columns.
#include "../common/bench.h"

#ifdef COLUMNS
#define LINES n
#define LENGTH m
#define AT(line, step) ((step) * n + (line))
#define LINE(i, j) (j)
#else
#define LINES m
#define LENGTH n
#define AT(line, step) ((line) * n + (step))
#define LINE(i, j) (i)
#endif

#ifdef SOFTMAX
#define TERMS out
#define WEIGHT expf
#else
#define TERMS in
#define WEIGHT
#endif

static void normalise(int m, int n, const float *in, float *out)
{
#pragma hicuda kernel normalise
#pragma hicuda loop_partition
    for (int line = 0; line < LINES; line++) {
        float sum = 0;
#ifdef SOFTMAX
        float largest = -INFINITY;
        for (int step = 0; step < LENGTH; step++) largest = fmaxf(largest, in[AT(line, step)]);
        for (int step = 0; step < LENGTH; step++) {
            out[AT(line, step)] = expf(in[AT(line, step)] - largest);
            sum += out[AT(line, step)];
        }
#else
        for (int step = 0; step < LENGTH; step++) sum += in[AT(line, step)];
#endif
        for (int step = 0; step < LENGTH; step++) out[AT(line, step)] = TERMS[AT(line, step)] / sum;
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: normalise LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), 1), *out = poisoned(m * n, sizeof *out);
    for (int at = 0; at < m * n; at++) in[at] += 2;

#pragma hicuda global alloc in[0:m*n-1] out[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(normalise(m, n, in, out));
#pragma hicuda global copyout out[0:m*n-1]

    double *sums = zeros(LINES, sizeof *sums);
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) sums[LINE(i, j)] += WEIGHT(in[i * n + j]);
    // A sum in order drifts with the root of its length.
    double tolerance = (8 + 2 * sqrt(LENGTH)) * FLT_EPSILON;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double share = WEIGHT(in[i * n + j]) / sums[LINE(i, j)];
            expect_near(i * n + j, out[i * n + j], share, share * tolerance);
        }
    return passed();
}
