// A = L U by Gaussian elimination, in a static array. Its size is the macro N.
#include "data.h"

#include <string.h>

#ifndef N
#define N 200
#endif

static double a[N][N];

static void factorise(void)
{
    for (int k = 0; k < N; k++) {
        for (int i = k + 1; i < N; i++) a[i][k] /= a[k][k];
        for (int i = k + 1; i < N; i++)
            for (int j = k + 1; j < N; j++) a[i][j] -= a[i][k] * a[k][j];
    }
}

int main(void)
{
    memcpy(a, random_numbers(N * N, 1), sizeof a);
    for (int i = 0; i < N; i++) a[i][i] += N; // so that it needs no pivoting
    factorise();
    summarise("lu", a, N * N);
}
