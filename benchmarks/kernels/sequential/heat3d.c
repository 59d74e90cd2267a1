// The heat equation in a cube, two steps at a time.
#include "data.h"

static void diffuse(int n, double u[n][n][n], double v[n][n][n])
{
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            for (int k = 1; k < n - 1; k++) {
                double around = u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] + u[i][j + 1][k] +
                                u[i][j][k - 1] + u[i][j][k + 1];
                v[i][j][k] = u[i][j][k] + 0.125 * (around - 6 * u[i][j][k]);
            }
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 24), steps = size_of(argc, argv, 2, 3);
    double(*u)[n][n] = random_numbers(n * n * n, 1), (*v)[n][n] = random_numbers(n * n * n, 1);
    for (int step = 0; step < steps; step++) {
        diffuse(n, u, v);
        diffuse(n, v, u);
    }
    summarise("u", u, n * n * n);
}
