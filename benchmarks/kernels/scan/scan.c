// Running sums along each row of an m x n matrix or, with -DCOLUMNS, down each column.
#include "../common/bench.h"

#ifdef COLUMNS
#define LINES n
#define LENGTH m
#define AT(line, step) ((step) * n + (line))
#define PREVIOUS(i, j) ((i) ? out[((i) - 1) * n + (j)] : 0)
#else
#define LINES m
#define LENGTH n
#define AT(line, step) ((line) * n + (step))
#define PREVIOUS(i, j) ((j) ? out[(i) * n + (j) - 1] : 0)
#endif

static void scan(int m, int n, const float *in, float *out)
{
#pragma hicuda kernel scan
#pragma hicuda loop_partition
    for (int line = 0; line < LINES; line++) {
        float sum = 0;
        for (int step = 0; step < LENGTH; step++) {
            sum += in[AT(line, step)];
            out[AT(line, step)] = sum;
        }
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: scan LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), 1), *out = poisoned(m * n, sizeof *out);

#pragma hicuda global alloc in[0:m*n-1] out[0:m*n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(scan(m, n, in, out));
#pragma hicuda global copyout out[0:m*n-1]

    // The sums keep C's order, so they must be right to the last bit.
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) expect_near(i * n + j, out[i * n + j], PREVIOUS(i, j) + in[i * n + j], 0);
    return passed();
}
