// The sums of the rows and the columns of an m x n matrix, in one pass.
#include "../common/bench.h"

static void margins(int m, int n, const float *in, float *rows, float *columns)
{
#pragma hicuda kernel margins
#pragma hicuda loop_partition reduction(+: rows[0:m-1], columns[0:n-1])
    for (int i = 0; i < m; i++)
#pragma hicuda loop_partition
        for (int j = 0; j < n; j++) {
            rows[i] += in[i * n + j];
            columns[j] += in[i * n + j];
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: margins LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *in = random_floats(times(m, n), 1), *rows = zeros(m, sizeof *rows), *columns = zeros(n, sizeof *columns);

#pragma hicuda global alloc in[0:m*n-1] rows[0:m-1] columns[0:n-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(margins(m, n, in, rows, columns));
#pragma hicuda global copyout rows[0:m-1] columns[0:n-1]

    double *down = zeros(n, sizeof *down);
    for (int i = 0; i < m; i++) {
        double along = 0;
        for (int j = 0; j < n; j++) along += in[i * n + j], down[j] += in[i * n + j];
        expect_near(i, rows[i] / launches, along, n * SUM_TOLERANCE);
    }
    for (int j = 0; j < n; j++) expect_near(j, columns[j] / launches, down[j], m * SUM_TOLERANCE);
    return passed();
}
