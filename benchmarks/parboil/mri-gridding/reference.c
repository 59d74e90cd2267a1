// Gridding by its definition, in double precision: each sample is spread by itself.

// The kernel's value at squared distance v is table[v], for v < limit. The result has three grids.
void spread(int nx, int ny, int nz, int count, const int (*places)[3], const double (*values)[2], int reach,
            int limit, const double *table, double *result)
{
    long points = (long)nx * ny * nz;
#pragma omp parallel for schedule(dynamic)
    for (int z = 0; z < nz; z++)
        for (int n = 0; n < count; n++) {
            int px = places[n][0], py = places[n][1], dz = z - places[n][2];
            if (dz < -reach || dz > reach) continue;
            for (int y = py - reach; y <= py + reach; y++)
                for (int x = px - reach; x <= px + reach; x++) {
                    int v = (x - px) * (x - px) + (y - py) * (y - py) + dz * dz;
                    if (v >= limit || x < 0 || x >= nx || y < 0 || y >= ny) continue;
                    double *point = result + ((long)z * ny + y) * nx + x;
                    point[0] += values[n][0] * table[v];
                    point[points] += values[n][1] * table[v];
                    point[2 * points] += 1;
                }
        }
}
