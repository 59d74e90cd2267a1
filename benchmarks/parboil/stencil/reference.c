// The sweeps in double precision. Both grids start as the input, and the last to be written is the result.
void sweep(long nx, long ny, long nz, long sweeps, double *even, double *odd)
{
    double(*grids[2])[ny][nx] = {(void *)even, (void *)odd};
    for (long t = 0; t < sweeps; t++) {
        double(*restrict u)[ny][nx] = grids[t % 2], (*restrict v)[ny][nx] = grids[1 - t % 2];
#pragma omp parallel for collapse(2)
        for (long z = 1; z < nz - 1; z++)
            for (long y = 1; y < ny - 1; y++)
                for (long x = 1; x < nx - 1; x++)
                    v[z][y][x] = (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] + u[z][y + 1][x] +
                                  u[z][y][x - 1] + u[z][y][x + 1] - 6 * u[z][y][x]) * (1.0 / 36);
    }
}
