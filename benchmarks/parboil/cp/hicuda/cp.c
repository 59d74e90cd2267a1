// cp in hiCUDA's own directives, with the structure of Parboil's CUDA.
#include <math.h>
#include <string.h>

#include "../blocks.h"
#include "../problem.h"

static struct atom chunk[CHUNK];

int main(int argc, char **argv)
{
    struct problem p = make_problem(argc, argv);
    int across = ceil_div(p.nx, BLOCK_WIDTH), down = ceil_div(p.ny, THREADS_Y);
    int pitch = across * BLOCK_WIDTH, size = pitch * down * THREADS_Y;
    float *potential = allocate(size, sizeof *potential);

#pragma hicuda global alloc potential[0:size-1] clear
    for (int first = 0, count; first < p.atom_count; first += count) {
        count = p.atom_count - first < CHUNK ? p.atom_count - first : CHUNK;
        memcpy(chunk, p.atoms + first, count * sizeof *chunk);
#pragma hicuda constant copyin chunk[*]
#pragma hicuda kernel add_charges tblock(down, across) thread(THREADS_Y, THREADS_X)
#pragma hicuda loop_partition over_tblock(CYCLIC) over_thread
        for (int j = 0; j < down * THREADS_Y; j++)
#pragma hicuda loop_partition over_tblock(CYCLIC)
            for (int block = 0; block < across; block++)
#pragma hicuda loop_partition over_thread
                for (int lane = 0; lane < THREADS_X; lane++) {
                    int i = block * BLOCK_WIDTH + lane;
                    float y = SPACING * j, x[POINTS], sum[POINTS];
                    for (int n = 0; n < POINTS; n++) {
                        x[n] = SPACING * (i + n * THREADS_X);
                        sum[n] = 0;
                    }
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
#pragma hicuda kernel_end
#pragma hicuda constant remove chunk
    }
#pragma hicuda global copyout potential[0:size-1]
#pragma hicuda global free potential

    write_potential(p, potential, pitch);
    free(potential);
    free(p.atoms);
    return 0;
}
