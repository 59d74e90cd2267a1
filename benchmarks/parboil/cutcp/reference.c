// The potential by its definition, in double precision, with no bins.
#include <math.h>

// An atom is x, y, z and charge, with the lattice's first point at the origin. Excluded points become NaN.
void potential(int nx, int ny, int nz, int count, const double (*atoms)[4], double *restrict result)
{
#pragma omp parallel for schedule(dynamic)
    for (int k = 0; k < nz; k++)
        for (int a = 0; a < count; a++) {
            double x = atoms[a][0], y = atoms[a][1], dz = 0.5 * k - atoms[a][2], charge = atoms[a][3];
            if (fabs(dz) >= 12) continue;
            for (int j = (int)fmax(0, 2 * (y - 12)); j < ny && 0.5 * j < y + 12; j++) {
                double off_row = (0.5 * j - y) * (0.5 * j - y) + dz * dz, *row = result + (k * ny + j) * nx;
                if (off_row >= 144) continue;
                double half = sqrt(144 - off_row);
                int first = (int)fmax(0, ceil(2 * (x - half))), last = (int)fmin(nx - 1, 2 * (x + half));
#pragma omp simd
                for (int i = first; i <= last; i++) {
                    double square = (0.5 * i - x) * (0.5 * i - x) + off_row, fade = 1 - square * (1.0 / 144);
                    row[i] += charge / sqrt(square) * fade * fade;
                }
                for (int i = first; off_row < 1 && i <= last; i++)
                    if ((0.5 * i - x) * (0.5 * i - x) + off_row < 1) row[i] = NAN;
            }
        }
}
