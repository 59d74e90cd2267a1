// ../trisolv.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void substitute(int n, const double *l, const double *b, double *x)
{
#pragma hicuda shape l[n][n] b[n] x[n]
#pragma hicuda kernel substitute
    for (int i = 0; i < n; i++) {
        double sum = b[i];
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < i; j++) sum -= l[i * n + j] * x[j];
        x[i] = sum / (1 + l[i * n + i]);
    }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 120);
    double *l = random_numbers(n * n, 0.5 / n), *b = random_numbers(n, 1), *x = random_numbers(n, 0);
    substitute(n, l, b, x);
    summarise("x", x, n);
}
