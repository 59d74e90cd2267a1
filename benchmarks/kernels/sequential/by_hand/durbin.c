// ../durbin.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void durbin(int n, const double *r, double *y, double *z)
{
    double alpha = -r[0], beta = 1;
    y[0] = alpha;
#pragma hicuda shape r[n] y[n]
#pragma hicuda global alloc z[0:n-1]
#pragma hicuda kernel durbin
    for (int k = 1; k < n; k++) {
        beta *= 1 - alpha * alpha;
        double sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int i = 0; i < k; i++) sum += r[k - i - 1] * y[i];
        alpha = -(r[k] + sum) / beta;
#pragma hicuda loop_partition
        for (int i = 0; i < k; i++) z[i] = y[i] + alpha * y[k - i - 1];
#pragma hicuda loop_partition
        for (int i = 0; i < k; i++) y[i] = z[i];
        y[k] = alpha;
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 150);
    double *r = random_numbers(n, 0.4 / n), *y = random_numbers(n, 0), *z = random_numbers(n, 0);
    durbin(n, r, y, z);
    summarise("y", y, n);
}
