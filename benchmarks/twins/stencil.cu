// The hand-written twin of stencil.c.
#include "twins.cuh"

constexpr int BLOCK_X = 64, BLOCK_Y = 4;

__global__ void stencil(int nx, int ny, const float *__restrict__ in, float *__restrict__ out)
{
    int x = 1 + blockIdx.x * BLOCK_X + threadIdx.x;
    int y = 1 + blockIdx.y * BLOCK_Y + threadIdx.y;
    int z = 1 + blockIdx.z;
    if (x >= nx - 1 || y >= ny - 1) return;
    int plane = nx * ny, i = z * plane + y * nx + x;
    float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx];
    float sum = around + in[i - plane] + in[i + plane];
    out[i] = sum * NEIGHBOUR_WEIGHT - in[i] * CENTRE_WEIGHT;
}

int main(int argc, char **argv)
{
    require(argc == 2 || argc == 5, "usage: stencil LAUNCHES [NX NY NZ]");
    int launches = parse_count(argv[1]);
    int nx = argc == 5 ? parse_count(argv[2]) : 512;
    int ny = argc == 5 ? parse_count(argv[3]) : 512;
    int nz = argc == 5 ? parse_count(argv[4]) : 512;
    require(nx > 2 && ny > 2 && nz > 2, "error: the grid has no interior");
    int count = element_count(nx, ny, nz);
    float *in = new_floats(count), *out = new_floats(count);
    fill_random(in, count, 1);

    float *device_in = upload(in, count), *device_out = device_array<float>(count);
    CHECK(cudaMemset(device_out, 0, count * sizeof *out));
    dim3 grid(ceil_div(nx - 2, BLOCK_X), ceil_div(ny - 2, BLOCK_Y), nz - 2), block(BLOCK_X, BLOCK_Y);
    launch_timed("stencil", launches, stencil, grid, block, nx, ny, device_in, device_out);
    CHECK(cudaMemcpy(out, device_out, count * sizeof *out, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device_in));
    CHECK(cudaFree(device_out));

    int right = sweep_is_right(nx, ny, nz, in, out);
    free(in);
    free(out);
    return right ? 0 : 1;
}
