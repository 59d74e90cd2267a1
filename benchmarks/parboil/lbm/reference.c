// lbm as it is defined: two grids, every cell sending to its neighbours, in double precision.
#include <stdlib.h>

typedef double cell[27]; // by 13 + x + 3y + 9z of the direction; the eight corners stay 0

#define EACH_DIRECTION _Pragma("GCC unroll 27") for (int e = 0; e < 27; e++) if (weight(e) > 0)

static inline int part(int e, int axis) { return (axis == 0 ? e % 3 : axis == 1 ? e / 3 % 3 : e / 9) - 1; }

static inline double weight(int e)
{
    static const double weights[] = {1.0 / 3, 1.0 / 18, 1.0 / 36, 0};
    return weights[abs(part(e, 0)) + abs(part(e, 1)) + abs(part(e, 2))];
}

static inline double moments(const double *f, double *u)
{
    double density = 0, x = 0, y = 0, z = 0;
    EACH_DIRECTION
    {
        density += f[e];
        if (part(e, 0)) x += part(e, 0) * f[e];
        if (part(e, 1)) y += part(e, 1) * f[e];
        if (part(e, 2)) z += part(e, 2) * f[e];
    }
    u[0] = x / density, u[1] = y / density, u[2] = z / density;
    return density;
}

static inline void collide(const double *f, int driven, double *g)
{
    double u[3], density = moments(f, u);
    if (driven) u[0] = 0.005, u[1] = 0.002, u[2] = 0;
    double square = u[0] * u[0] + u[1] * u[1] + u[2] * u[2];
    EACH_DIRECTION
    {
        double t = part(e, 0) * u[0] + part(e, 1) * u[1] + part(e, 2) * u[2];
        g[e] = (1 - 1.95) * f[e] + 1.95 * weight(e) * density * (1 + 3 * t + 4.5 * t * t - 1.5 * square);
    }
}

// Each grid is an array for each direction, with a border that takes the values which leave the box.
void simulate(int nx, int ny, int nz, int steps, const _Bool solid[nz][ny][nx], const _Bool driven[nz][ny][nx],
              double from[27][nz + 2][ny + 2][nx + 2], double to[27][nz + 2][ny + 2][nx + 2], double u[nz][ny][nx][3])
{
#pragma omp parallel for
    for (int z = 0; z < nz + 2; z++)
        EACH_DIRECTION
            for (int y = 0; y < ny + 2; y++)
                for (int x = 0; x < nx + 2; x++) from[e][z][y][x] = to[e][z][y][x] = weight(e);
    for (int step = 0; step <= steps; step++) {
#pragma omp parallel for
        for (int z = 0; z < nz; z++)
            for (int y = 0; y < ny; y++) {
                // A row at a time, since processors follow few streams of memory at once.
                cell f[nx], g[nx];
                EACH_DIRECTION for (int x = 0; x < nx; x++) f[x][e] = from[e][z + 1][y + 1][x + 1];
                if (step == steps) {
                    for (int x = 0; x < nx; x++) moments(f[x], u[z][y][x]);
                    continue;
                }
                for (int x = 0; x < nx; x++) {
                    if (!solid[z][y][x]) collide(f[x], driven[z][y][x], g[x]);
                    else EACH_DIRECTION g[x][e] = f[x][26 - e];
                }
                EACH_DIRECTION
                    for (int x = 0; x < nx; x++) to[e][z + 1 + part(e, 2)][y + 1 + part(e, 1)][x + 1 + part(e, 0)] = g[x][e];
            }
        void *written = to;
        to = from;
        from = written;
    }
}
