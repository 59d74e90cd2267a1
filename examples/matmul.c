// A matrix product through shared tiles, for any size. Run it with `hicupy run matmul.c -- N`.
#include <stdio.h>
#include <stdlib.h>

#define TILE 16

static void multiply(int n, const float *a, const float *b, float *c)
{
#pragma hicuda shape a[n][n] b[n][n] c[n][n]
#pragma hicuda kernel multiply tblock((n + TILE - 1) / TILE, (n + TILE - 1) / TILE) thread(TILE, TILE)
#pragma hicuda loop_partition over_tblock over_thread
    for (int i = 0; i < n; i++)
#pragma hicuda loop_partition over_tblock over_thread
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k0 = 0; k0 < n; k0 += TILE) {
#pragma hicuda shared alloc a[i][k0:k0+TILE-1] b[k0:k0+TILE-1][j] copyin
#pragma hicuda barrier
                for (int k = k0; k < k0 + TILE && k < n; k++) sum += a[i * n + k] * b[k * n + j];
#pragma hicuda barrier
#pragma hicuda shared remove a b
            }
            c[i * n + j] = sum;
        }
#pragma hicuda kernel_end
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 200;
    if (n < 1 || n > 20000) return fprintf(stderr, "the size is 1 to 20000\n"), 2;
    float *a = malloc(n * n * sizeof *a), *b = malloc(n * n * sizeof *b), *c = calloc(n * n, sizeof *c);
    if (!a || !b || !c) return fprintf(stderr, "out of memory\n"), 1;
    for (int at = 0; at < n * n; at++) a[at] = at % 7, b[at] = at % 11 - 4;

    multiply(n, a, b, c);

    double trace = 0;
    for (int i = 0; i < n; i++) trace += c[i * n + i];
    printf("trace %.1f\n", trace);
    free(a);
    free(b);
    free(c);
    return 0;
}
