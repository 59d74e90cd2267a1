// sgemm in the directives of the original hiCUDA, with an explicit geometry and explicit tiles.
#include "../matrices.h"
#include "../tiles.h"

// m and n are multiples of TILE, and k of DEPTH.
static void sgemm(int m, int n, int k, float alpha, const float *a, const float *bt, float beta, float *c)
{
#pragma hicuda shape a[k][m] bt[k][n] c[n][m]
#pragma hicuda global alloc a[*][*] bt[*][*] c[*][*] copyin
#pragma hicuda kernel sgemm_tiles tblock(n / TILE, m / TILE) thread(THREADS, THREADS)
#pragma hicuda loop_partition over_tblock
    for (int j0 = 0; j0 < n; j0 += TILE)
#pragma hicuda loop_partition over_tblock
        for (int i0 = 0; i0 < m; i0 += TILE)
#pragma hicuda loop_partition over_thread
            for (int tj = 0; tj < THREADS; tj++)
#pragma hicuda loop_partition over_thread
                for (int ti = 0; ti < THREADS; ti++) {
                    float sum[RESULTS][RESULTS] = {{0}};
                    for (int p0 = 0; p0 < k; p0 += DEPTH) {
#pragma hicuda shared alloc a[p0:p0+DEPTH-1][i0:i0+TILE-1] copyin(nobndcheck)
#pragma hicuda shared alloc bt[p0:p0+DEPTH-1][j0:j0+TILE-1] copyin(nobndcheck)
#pragma hicuda barrier
#pragma unroll
                        for (int p = 0; p < DEPTH; p++)
#pragma unroll
                            for (int s = 0; s < RESULTS; s++)
#pragma unroll
                                for (int r = 0; r < RESULTS; r++)
                                    sum[s][r] += a[(p0 + p) * m + i0 + PLACE(ti, r)] *
                                                 bt[(p0 + p) * n + j0 + PLACE(tj, s)];
#pragma hicuda barrier
#pragma hicuda shared remove a bt
                    }
#pragma unroll
                    for (int s = 0; s < RESULTS; s++)
#pragma unroll
                        for (int r = 0; r < RESULTS; r++) {
                            int i = i0 + PLACE(ti, r), j = j0 + PLACE(tj, s);
                            c[j * m + i] = alpha * sum[s][r] + beta * c[j * m + i];
                        }
                }
#pragma hicuda kernel_end
#pragma hicuda global copyout c[*][*]
#pragma hicuda global free a bt c
}

int main(int argc, char **argv) { return run(argc, argv, sgemm, TILE, DEPTH); }
