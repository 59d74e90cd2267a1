// Matrix product through shared tiles, one result a thread, for any size given at run time.
#include "twins.h"

#define TILE 16

int main(int argc, char **argv)
{
    require(argc == 3, "usage: matmul_runtime LAUNCHES N");
    int launches = parse_count(argv[1]), n = parse_count(argv[2]);
    int count = element_count(n, n, 1);
    float *a = new_floats(count), *b = new_floats(count), *c = new_floats(count);
    fill_random(a, count, 1);
    fill_random(b, count, 2);

#pragma hicuda shape a[n][n] b[n][n] c[n][n]
#pragma hicuda global alloc a[*][*] b[*][*] copyin
#pragma hicuda global alloc c[*][*]
    for (int launch = 0; launch < launches; launch++) {
#pragma hicuda kernel matmul_runtime tblock(ceil_div(n, TILE), ceil_div(n, TILE)) thread(TILE, TILE)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
        for (int i = 0; i < n; i++)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
            for (int j = 0; j < n; j++) {
                float sum = 0;
                for (int k0 = 0; k0 < n; k0 += TILE) {
#pragma hicuda shared alloc a[i][k0:k0+TILE-1] copyin
#pragma hicuda shared alloc b[k0:k0+TILE-1][j] copyin
#pragma hicuda barrier
                    // The twin gets a fixed trip count by filling its last tile with zeros. Sequential C
                    // cannot read past the matrix, so here the last tile has a loop of its own.
                    if (k0 + TILE <= n)
                        for (int k = 0; k < TILE; k++) sum += a[i * n + k0 + k] * b[(k0 + k) * n + j];
                    else
                        for (int k = k0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
#pragma hicuda barrier
#pragma hicuda shared remove a b
                }
                c[i * n + j] = sum;
            }
#pragma hicuda kernel_end
    }
#pragma hicuda global copyout c[*][*]
#pragma hicuda global free a b c

    int right = product_is_right(n, a, b, c);
    free(a);
    free(b);
    free(c);
    return right ? 0 : 1;
}
