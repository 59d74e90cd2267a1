// D = (A B) C, by two calls of one function on variable-length arrays.
#include "data.h"

static void multiply(int n, double a[n][n], double b[n][n], double product[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            product[i][j] = 0;
            for (int k = 0; k < n; k++) product[i][j] += a[i][k] * b[k][j];
        }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 70);
    double(*a)[n] = random_numbers(n * n, 1), (*b)[n] = random_numbers(n * n, 1);
    double(*c)[n] = random_numbers(n * n, 1), (*ab)[n] = malloc(n * sizeof *ab), (*d)[n] = malloc(n * sizeof *d);
    multiply(n, a, b, ab);
    multiply(n, ab, c, d);
    summarise("d", d, n * n);
}
