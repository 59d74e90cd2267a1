// Matrix product through shared tiles, one result a thread, with the size fixed at compile time.
#include "twins.h"

#ifndef N
#define N 4096
#endif
#define TILE 16
#if N % TILE != 0
#error "N must be a multiple of 16: the tile copies are not bounds-checked"
#endif

static float a[N][N], b[N][N], c[N][N];

int main(int argc, char **argv)
{
    require(argc == 2, "usage: matmul LAUNCHES");
    int launches = parse_count(argv[1]);
    fill_random((float *)a, N * N, 1);
    fill_random((float *)b, N * N, 2);

#pragma hicuda global alloc a[*][*] b[*][*] copyin
#pragma hicuda global alloc c[*][*]
    for (int launch = 0; launch < launches; launch++) {
#pragma hicuda kernel matmul tblock(N / TILE, N / TILE) thread(TILE, TILE)
#pragma hicuda loop_partition over_tblock over_thread
        for (int i = 0; i < N; i++)
#pragma hicuda loop_partition over_tblock over_thread
            for (int j = 0; j < N; j++) {
                float sum = 0;
                for (int k0 = 0; k0 < N; k0 += TILE) {
#pragma hicuda shared alloc a[i][k0:k0+TILE-1] copyin(nobndcheck)
#pragma hicuda shared alloc b[k0:k0+TILE-1][j] copyin(nobndcheck)
#pragma hicuda barrier
                    for (int k = 0; k < TILE; k++) sum += a[i][k0 + k] * b[k0 + k][j];
#pragma hicuda barrier
#pragma hicuda shared remove a b
                }
                c[i][j] = sum;
            }
#pragma hicuda kernel_end
    }
#pragma hicuda global copyout c[*][*]
#pragma hicuda global free a b c

    return product_is_right(N, (float *)a, (float *)b, (float *)c) ? 0 : 1;
}
