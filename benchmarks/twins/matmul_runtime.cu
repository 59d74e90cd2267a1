// The hand-written twin of matmul_runtime.c.
#include "twins.cuh"

constexpr int TILE = 16;

__global__ void matmul_runtime(int n, const float *__restrict__ a, const float *__restrict__ b,
                               float *__restrict__ c)
{
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int i = blockIdx.y * TILE + ty, j = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int k0 = 0; k0 < n; k0 += TILE) {
        a_tile[ty][tx] = i < n && k0 + tx < n ? a[i * n + k0 + tx] : 0.0f;
        b_tile[ty][tx] = k0 + ty < n && j < n ? b[(k0 + ty) * n + j] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[ty][k] * b_tile[k][tx];
        __syncthreads();
    }
    if (i < n && j < n) c[i * n + j] = sum;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: matmul_runtime LAUNCHES N");
    int launches = parse_count(argv[1]), n = parse_count(argv[2]);
    int count = element_count(n, n, 1), tiles = ceil_div(n, TILE);
    float *a = new_floats(count), *b = new_floats(count), *c = new_floats(count);
    fill_random(a, count, 1);
    fill_random(b, count, 2);

    float *device_a = upload(a, count), *device_b = upload(b, count), *device_c = device_array<float>(count);
    dim3 grid(tiles, tiles), block(TILE, TILE);
    launch_timed("matmul_runtime", launches, matmul_runtime, grid, block, n, device_a, device_b, device_c);
    CHECK(cudaMemcpy(c, device_c, count * sizeof *c, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device_a));
    CHECK(cudaFree(device_b));
    CHECK(cudaFree(device_c));

    int right = product_is_right(n, a, b, c);
    free(a);
    free(b);
    free(c);
    return right ? 0 : 1;
}
