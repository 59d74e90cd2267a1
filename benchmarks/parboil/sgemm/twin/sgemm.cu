// The hicuda variant of sgemm, written by hand in CUDA.
#include "../matrices.h"
#include "../tiles.h"
#include "twin.cuh"

static __global__ void __launch_bounds__(THREADS * THREADS)
    sgemm_tiles(int m, int n, int k, float alpha, const float *a, const float *bt, float beta, float *c)
{
    __shared__ __align__(16) float a_tile[DEPTH][TILE], bt_tile[DEPTH][TILE];
    const int i0 = blockIdx.x * TILE, j0 = blockIdx.y * TILE, ti = threadIdx.x, tj = threadIdx.y;
    const int row = (tj * THREADS + ti) / TILE, column = (tj * THREADS + ti) % TILE;
    float sum[RESULTS][RESULTS] = {};
    for (int p0 = 0; p0 < k; p0 += DEPTH) {
#pragma unroll
        for (int p = 0; p < DEPTH; p += THREADS * THREADS / TILE) {
            a_tile[p + row][column] = a[(p0 + p + row) * m + i0 + column];
            bt_tile[p + row][column] = bt[(p0 + p + row) * n + j0 + column];
        }
        __syncthreads();
#pragma unroll
        for (int p = 0; p < DEPTH; p++)
#pragma unroll
            for (int s = 0; s < RESULTS; s++)
#pragma unroll
                for (int r = 0; r < RESULTS; r++) sum[s][r] += a_tile[p][PLACE(ti, r)] * bt_tile[p][PLACE(tj, s)];
        __syncthreads();
    }
#pragma unroll
    for (int s = 0; s < RESULTS; s++)
#pragma unroll
        for (int r = 0; r < RESULTS; r++) {
            int i = i0 + PLACE(ti, r), j = j0 + PLACE(tj, s);
            c[j * m + i] = alpha * sum[s][r] + beta * c[j * m + i];
        }
}

static void sgemm(int m, int n, int k, float alpha, const float *a, const float *bt, float beta, float *c)
{
    float *device_a = device_copy(a, k * m), *device_bt = device_copy(bt, k * n), *device_c = device_copy(c, n * m);
    timed_launch(sgemm_tiles, dim3(m / TILE, n / TILE), dim3(THREADS, THREADS), m, n, k, alpha, device_a, device_bt,
                 beta, device_c);
    transfer(c, device_c, n * m);
    check(cudaFree(device_a));
    check(cudaFree(device_bt));
    check(cudaFree(device_c));
    report_times();
}

int main(int argc, char **argv) { return run(argc, argv, sgemm, TILE, DEPTH); }
