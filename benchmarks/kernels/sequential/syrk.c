// The lower triangle of C = alpha A A^T + beta C.
#include "data.h"

static void syrk(int n, double alpha, const double *a, double beta, double *c)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * a[j * n + k];
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 90);
    double *a = random_numbers(n * n, 1), *c = random_numbers(n * n, 1);
    syrk(n, 1.5, a, 0.5, c);
    summarise("c", c, n * n);
}
