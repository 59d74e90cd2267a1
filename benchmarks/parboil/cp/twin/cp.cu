// The hicuda variant of cp, written by hand in CUDA.
#include "../blocks.h"
#include "../problem.h"
#include "twin.cuh"

static __constant__ atom chunk[CHUNK];

static __global__ void __launch_bounds__(THREADS_X * THREADS_Y)
    add_charges(int count, int pitch, float *potential)
{
    const int i = blockIdx.x * BLOCK_WIDTH + threadIdx.x, j = blockIdx.y * THREADS_Y + threadIdx.y;
    float y = SPACING * j, x[POINTS], sum[POINTS] = {};
    for (int n = 0; n < POINTS; n++) x[n] = SPACING * (i + n * THREADS_X);
    for (int a = 0; a < count; a++) {
        float dy = y - chunk[a].y, off_row = dy * dy + chunk[a].z_squared;
#pragma unroll
        for (int n = 0; n < POINTS; n++) {
            float dx = x[n] - chunk[a].x;
            sum[n] += chunk[a].charge * (1 / sqrtf(dx * dx + off_row));
        }
    }
    for (int n = 0; n < POINTS; n++) potential[j * pitch + i + n * THREADS_X] += sum[n];
}

int main(int argc, char **argv)
{
    problem p = make_problem(argc, argv);
    int across = ceil_div(p.nx, BLOCK_WIDTH), down = ceil_div(p.ny, THREADS_Y);
    int pitch = across * BLOCK_WIDTH, size = pitch * down * THREADS_Y;
    float *potential = (float *)allocate(size, sizeof *potential), *on_device = device_array<float>(size);

    check(cudaMemset(on_device, 0, size * sizeof *on_device));
    atom *device_chunk;
    check(cudaGetSymbolAddress((void **)&device_chunk, chunk));
    for (int first = 0, count; first < p.atom_count; first += count) {
        count = p.atom_count - first < CHUNK ? p.atom_count - first : CHUNK;
        transfer(device_chunk, p.atoms + first, count);
        timed_launch(add_charges, dim3(across, down), dim3(THREADS_X, THREADS_Y), count, pitch, on_device);
    }
    transfer(potential, on_device, size);
    check(cudaFree(on_device));
    report_times();

    write_potential(p, potential, pitch);
    free(potential);
    free(p.atoms);
    return 0;
}
