// Solve (I + L) x = b by forward substitution.
#include "data.h"

static void substitute(int n, const double *l, const double *b, double *x)
{
    for (int i = 0; i < n; i++) {
        x[i] = b[i];
        for (int j = 0; j < i; j++) x[i] -= l[i * n + j] * x[j];
        x[i] /= 1 + l[i * n + i];
    }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 120);
    double *l = random_numbers(n * n, 0.5 / n), *b = random_numbers(n, 1), *x = random_numbers(n, 0);
    substitute(n, l, b, x);
    summarise("x", x, n);
}
