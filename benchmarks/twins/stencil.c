// One sweep of a 7-point stencil, a thread for each interior point, with sizes given at run time.
#include "twins.h"

#define BLOCK_X 64
#define BLOCK_Y 4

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

#pragma hicuda global alloc in[0:count-1] copyin
#pragma hicuda global alloc out[0:count-1] clear
    for (int launch = 0; launch < launches; launch++) {
#pragma hicuda kernel stencil \
    tblock(nz - 2, ceil_div(ny - 2, BLOCK_Y), ceil_div(nx - 2, BLOCK_X)) thread(BLOCK_Y, BLOCK_X)
#pragma hicuda loop_partition over_tblock(CYCLIC)
        for (int z = 1; z < nz - 1; z++)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
            for (int y = 1; y < ny - 1; y++)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
                for (int x = 1; x < nx - 1; x++) {
                    int plane = nx * ny, i = z * plane + y * nx + x;
                    float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx];
                    float sum = around + in[i - plane] + in[i + plane];
                    out[i] = sum * NEIGHBOUR_WEIGHT - in[i] * CENTRE_WEIGHT;
                }
#pragma hicuda kernel_end
    }
#pragma hicuda global copyout out[0:count-1]
#pragma hicuda global free in out

    int right = sweep_is_right(nx, ny, nz, in, out);
    free(in);
    free(out);
    return right ? 0 : 1;
}
