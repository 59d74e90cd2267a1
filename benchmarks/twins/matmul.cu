// The hand-written twin of matmul.c.
#include "twins.cuh"

#ifndef N
#define N 4096
#endif
constexpr int TILE = 16;
static_assert(N % TILE == 0, "N must be a multiple of 16: the kernel has no guards");

static float a[N][N], b[N][N], c[N][N];

__global__ void matmul(const float (*__restrict__ a)[N], const float (*__restrict__ b)[N],
                       float (*__restrict__ c)[N])
{
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int i = blockIdx.y * TILE + ty, j = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int k0 = 0; k0 < N; k0 += TILE) {
        a_tile[ty][tx] = a[i][k0 + tx];
        b_tile[ty][tx] = b[k0 + ty][j];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();
    }
    c[i][j] = sum;
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage: matmul LAUNCHES");
    int launches = parse_count(argv[1]);
    fill_random((float *)a, N * N, 1);
    fill_random((float *)b, N * N, 2);

    auto *device_a = upload(a, N), *device_b = upload(b, N), *device_c = device_array<float[N]>(N);
    dim3 grid(N / TILE, N / TILE), block(TILE, TILE);
    launch_timed("matmul", launches, matmul, grid, block, device_a, device_b, device_c);
    CHECK(cudaMemcpy(c, device_c, sizeof c, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device_a));
    CHECK(cudaFree(device_b));
    CHECK(cudaFree(device_c));

    return product_is_right(N, (float *)a, (float *)b, (float *)c) ? 0 : 1;
}
