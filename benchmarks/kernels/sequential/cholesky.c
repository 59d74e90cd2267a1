// A = L L^T, a column at a time. L replaces the lower triangle.
#include "data.h"

#include <math.h>

static void cholesky(int n, double *a)
{
    for (int j = 0; j < n; j++) {
        for (int k = 0; k < j; k++) a[j * n + j] -= a[j * n + k] * a[j * n + k];
        a[j * n + j] = sqrt(a[j * n + j]);
        for (int i = j + 1; i < n; i++) {
            double sum = a[i * n + j];
            for (int k = 0; k < j; k++) sum -= a[i * n + k] * a[j * n + k];
            a[i * n + j] = sum / a[j * n + j];
        }
    }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 70);
    double *a = random_numbers(n * n, 1);
    // With this diagonal, the matrix that the lower triangle stands for is positive definite.
    for (double *diagonal = a; diagonal < a + n * n; diagonal += n + 1) *diagonal += n;
    cholesky(n, a);
    summarise("l", a, n * n);
}
