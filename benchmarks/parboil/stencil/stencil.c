// Parboil's stencil: Jacobi sweeps of a 7-point stencil over a 3-D grid whose outer faces stay fixed.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

#define BLOCK_X 64
#define BLOCK_Y 4
#define PLANES 8 // points along z for one thread: enough to reuse loads, few enough to fill the GPU

// Both grids start as the input. Returns the one that holds the result.
static float *stencil(int nx, int ny, int nz, int sweeps, float *current, float *next)
{
    int plane = nx * ny;
#pragma hicuda global alloc current[0:plane*nz-1] next[0:plane*nz-1] copyin
    for (int sweep = 0; sweep < sweeps; sweep++) {
#pragma hicuda kernel stencil_sweep \
    tblock(ceil_div(nz - 2, PLANES), ceil_div(ny - 2, BLOCK_Y), ceil_div(nx - 1, BLOCK_X)) \
    thread(BLOCK_Y, BLOCK_X)
#pragma hicuda loop_partition over_tblock(CYCLIC)
        for (int z0 = 1; z0 < nz - 1; z0 += PLANES)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
            for (int y = 1; y < ny - 1; y++)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
                for (int x = 0; x < nx - 1; x++) {
                    // Counting from the face keeps a warp's accesses aligned with the row.
                    if (x == 0) continue;
                    int planes = nz - 1 - z0 < PLANES ? nz - 1 - z0 : PLANES;
                    int i = z0 * plane + y * nx + x;
                    float below = current[i - plane], centre = current[i];
#pragma unroll 4
                    for (int step = 0; step < planes; step++) {
                        float above = current[i + plane];
                        float around = current[i - 1] + current[i + 1] + current[i - nx] + current[i + nx];
                        next[i] = (around + below + above) * (1.0f / 36) - centre * (1.0f / 6);
                        below = centre;
                        centre = above;
                        i += plane;
                    }
                }
#pragma hicuda kernel_end
        float *written = next;
        next = current;
        current = written;
    }
#pragma hicuda global copyout current[0:plane*nz-1]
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
