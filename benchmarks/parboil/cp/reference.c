// The potential by its definition, in double precision.
#include <math.h>

void potential(int nx, int ny, int atoms, const double *xs, const double *ys, const double *atom_x,
               const double *atom_y, const double *charge, double *restrict result)
{
#pragma omp parallel for
    for (int j = 0; j < ny; j++)
        for (int a = 0; a < atoms; a++) {
            double dy = ys[j] - atom_y[a];
#pragma omp simd
            for (int i = 0; i < nx; i++)
                result[j * nx + i] += charge[a] / sqrt((xs[i] - atom_x[a]) * (xs[i] - atom_x[a]) + dy * dy);
        }
}
