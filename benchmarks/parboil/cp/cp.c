// Parboil's cp: the Coulomb potential of point charges on a plane lattice.
#include <math.h>

#include "problem.h"

static void compute_potential(int nx, int ny, int count, const struct atom *atoms, float *potential)
{
#pragma hicuda global alloc atoms[0:count-1] copyin
#pragma hicuda global alloc potential[0:nx*ny-1]
#pragma hicuda kernel sum_charges
#pragma hicuda loop_partition
    for (int j = 0; j < ny; j++)
#pragma hicuda loop_partition
        for (int i = 0; i < nx; i++) {
            float x = SPACING * i, y = SPACING * j, sum = 0;
            for (int a = 0; a < count; a++) {
                float dx = x - atoms[a].x, dy = y - atoms[a].y;
                sum += atoms[a].charge * (1 / sqrtf(dx * dx + (dy * dy + atoms[a].z_squared)));
            }
            potential[j * nx + i] = sum;
        }
#pragma hicuda kernel_end
#pragma hicuda global copyout potential[0:nx*ny-1]
#pragma hicuda global free atoms potential
}

int main(int argc, char **argv)
{
    struct problem p = make_problem(argc, argv);
    float *potential = allocate(p.nx * p.ny, sizeof *potential);
    compute_potential(p.nx, p.ny, p.atom_count, p.atoms, potential);
    write_potential(p, potential, p.nx);
    free(potential);
    free(p.atoms);
    return 0;
}
