// A = Q R by the modified Gram-Schmidt method, for 2n rows and n columns. Q replaces A.
#include "data.h"

#include <math.h>

static void orthogonalise(int m, int n, double a[m][n], double r[n][n])
{
    for (int k = 0; k < n; k++) {
        double norm = 0;
        for (int i = 0; i < m; i++) norm += a[i][k] * a[i][k];
        r[k][k] = sqrt(norm);
        for (int i = 0; i < m; i++) a[i][k] /= r[k][k];
        for (int j = k + 1; j < n; j++) {
            r[k][j] = 0;
            for (int i = 0; i < m; i++) r[k][j] += a[i][k] * a[i][j];
            for (int i = 0; i < m; i++) a[i][j] -= a[i][k] * r[k][j];
        }
    }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 30);
    void *a = random_numbers(2 * n * n, 1), *r = random_numbers(n * n, 0);
    orthogonalise(2 * n, n, a, r);
    summarise("q", a, 2 * n * n);
    summarise("r", r, n * n);
}
