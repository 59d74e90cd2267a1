// Solve the Yule-Walker equations T y = -r, where T is the Toeplitz matrix of 1, r[0], r[1] and so on.
#include "data.h"

static void durbin(int n, const double *r, double *y, double *z)
{
    double alpha = -r[0], beta = 1;
    y[0] = alpha;
    for (int k = 1; k < n; k++) {
        beta *= 1 - alpha * alpha;
        double sum = 0;
        for (int i = 0; i < k; i++) sum += r[k - i - 1] * y[i];
        alpha = -(r[k] + sum) / beta;
        for (int i = 0; i < k; i++) z[i] = y[i] + alpha * y[k - i - 1];
        for (int i = 0; i < k; i++) y[i] = z[i];
        y[k] = alpha;
    }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 150);
    double *r = random_numbers(n, 0.4 / n), *y = random_numbers(n, 0), *z = random_numbers(n, 0);
    durbin(n, r, y, z);
    summarise("y", y, n);
}
