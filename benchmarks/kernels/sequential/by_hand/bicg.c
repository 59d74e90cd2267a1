// ../bicg.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

static void bicg(int n, double a[n][n], double p[n], double r[n], double q[n], double s[n])
{
#pragma hicuda kernel bicg
#pragma hicuda loop_partition
    for (int i = 0; i < n; i++) {
        double sum = 0;
#pragma hicuda loop_partition reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i][j] * p[j];
        q[i] = sum;
    }
#pragma hicuda loop_partition
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) s[j] += r[i] * a[i][j];
#pragma hicuda kernel_end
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
