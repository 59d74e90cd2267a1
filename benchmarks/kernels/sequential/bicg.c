// The two products of a BiCG step, q = A p and s += A^T r, in one nest.
#include "data.h"

static void bicg(int n, double a[n][n], double p[n], double r[n], double q[n], double s[n])
{
    for (int i = 0; i < n; i++) {
        q[i] = 0;
        for (int j = 0; j < n; j++) {
            s[j] += r[i] * a[i][j];
            q[i] += a[i][j] * p[j];
        }
    }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 200);
    void *a = random_numbers(n * n, 1), *p = random_numbers(n, 1), *r = random_numbers(n, 1);
    void *q = random_numbers(n, 0), *s = random_numbers(n, 0);
    bicg(n, a, p, r, q, s);
    summarise("q", q, n);
    summarise("s", s, n);
}
