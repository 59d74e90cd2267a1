// rowsums.c in OpenACC.
#include "rowsums.h"

static void add_rows(int m, int n, const float *a, float *sums)
{
#pragma acc parallel loop present(a[:m*n], sums[:m])
    for (int i = 0; i < m; i++) {
        float sum = 0;
#pragma acc loop reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i * n + j];
        sums[i] = sum;
    }
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: openacc LAUNCHES M N");
    int launches = count_of(argv[1]), m = count_of(argv[2]), n = count_of(argv[3]);
    float *a = random_floats(times(m, n), 1), *sums = poisoned(m, sizeof *sums);

#pragma acc data copyin(a[:m*n]) copy(sums[:m])
    for (int launch = 0; launch < launches; launch++) TIMED(add_rows(m, n, a, sums));

    check_sums(m, n, a, sums);
    return passed();
}
