// ../doitgen.c with explicit directives, to compare with those of `hicupy annotate`.
#include "../data.h"

#ifndef P
#define P 128
#endif

static double fibre[P];

static void transform(int n, double tensor[n][n][P], double matrix[P][P])
{
#pragma hicuda kernel transform
#pragma hicuda loop_partition
    for (int r = 0; r < n; r++)
#pragma hicuda loop_partition
        for (int q = 0; q < n; q++) {
            for (int p = 0; p < P; p++) {
                fibre[p] = 0;
                for (int s = 0; s < P; s++) fibre[p] += tensor[r][q][s] * matrix[s][p];
            }
            for (int p = 0; p < P; p++) tensor[r][q][p] = fibre[p];
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = size_of(argc, argv, 1, 9);
    void *tensor = random_numbers(n * n * P, 1), *matrix = random_numbers(P * P, 1);
    transform(n, tensor, matrix);
    summarise("tensor", tensor, n * n * P);
}
