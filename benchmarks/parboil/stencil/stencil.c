// Parboil's stencil: Jacobi sweeps of a 7-point stencil over a 3-D grid whose outer faces stay fixed.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

// Both grids start as the input. Returns the one that holds the result.
static float *stencil(int nx, int ny, int nz, int sweeps, float *current, float *next)
{
    int count = nx * ny * nz;
#pragma hicuda global alloc current[0:count-1] next[0:count-1] copyin
    for (int sweep = 0; sweep < sweeps; sweep++) {
#pragma hicuda kernel stencil_sweep
#pragma hicuda loop_partition
        for (int z = 1; z < nz - 1; z++)
#pragma hicuda loop_partition
            for (int y = 1; y < ny - 1; y++)
#pragma hicuda loop_partition
                for (int x = 1; x < nx - 1; x++) {
                    int i = (z * ny + y) * nx + x;
                    float around = current[i - 1] + current[i + 1] + current[i - nx] + current[i + nx] +
                                   current[i - nx * ny] + current[i + nx * ny];
                    next[i] = around * (1.0f / 36) - current[i] * (1.0f / 6);
                }
#pragma hicuda kernel_end
        float *written = next;
        next = current;
        current = written;
    }
#pragma hicuda global copyout current[0:count-1]
#pragma hicuda global free current next
    return current;
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i IN -o OUT -- NX NY NZ SWEEPS");
    if (args.input_count != 1 || args.parameter_count != 4) fail_with_usage();
    int nx = parse_int(args.parameters[0], "NX", 1);
    int ny = parse_int(args.parameters[1], "NY", 1);
    int nz = parse_int(args.parameters[2], "NZ", 1);
    int sweeps = parse_int(args.parameters[3], "SWEEPS", 0);
    uint32_t count = element_count(element_count(nx, ny), nz);

    struct file in = open_input(args.inputs[0]);
    float *grid = read_binary_floats(in, count);
    close_binary_input(in);
    float *spare = allocate(count, sizeof *spare);
    memcpy(spare, grid, count * sizeof *spare);

    const float *result = stencil(nx, ny, nz, sweeps, grid, spare);

    struct file out = open_output(args.output);
    fwrite(&count, sizeof count, 1, out.stream);
    fwrite(result, sizeof *result, count, out.stream);
    close_output(out);
    free(grid);
    free(spare);
    return 0;
}
