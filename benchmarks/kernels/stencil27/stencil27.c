// The sum of the 27 points around each one in the interior of a grid, written as three inner loops.
#include "../common/bench.h"

static void sweep(int nx, int ny, int nz, const float *in, float *out)
{
#pragma hicuda kernel stencil27
#pragma hicuda loop_partition
    for (int z = 1; z < nz - 1; z++)
#pragma hicuda loop_partition
        for (int y = 1; y < ny - 1; y++)
#pragma hicuda loop_partition
            for (int x = 1; x < nx - 1; x++) {
                float sum = 0;
                for (int u = -1; u < 2; u++)
                    for (int v = -1; v < 2; v++)
                        for (int w = -1; w < 2; w++) sum += in[((z + u) * ny + y + v) * nx + x + w];
                out[(z * ny + y) * nx + x] = sum;
            }
#pragma hicuda kernel_end
}

// Of the nine points around one, in the plane of y and z.
static double slice(int nx, int ny, const float *centre)
{
    double sum = 0;
    for (int u = -1; u < 2; u++) {
        const float *at = centre + u * ny * nx;
        sum += (double)at[-nx] + at[0] + at[nx];
    }
    return sum;
}

static void check(int nx, int ny, int nz, const float *in, const float *out)
{
    for (int z = 0, i = 0; z < nz; z++)
        for (int y = 0; y < ny; y++) {
            int inside = z > 0 && z < nz - 1 && y > 0 && y < ny - 1 && nx > 2;
            double left = inside ? slice(nx, ny, in + i) : 0, middle = inside ? slice(nx, ny, in + i + 1) : 0;
            for (int x = 0; x < nx; x++, i++) {
                if (!inside || x == 0 || x == nx - 1) {
                    expect_untouched(out, i);
                    continue;
                }
                double right = slice(nx, ny, in + i + 1);
                expect_near(i, out[i], left + middle + right, 27 * SUM_TOLERANCE);
                left = middle, middle = right;
            }
        }
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: stencil27 LAUNCHES NX NY NZ");
    int launches = count_of(argv[1]), nx = count_of(argv[2]), ny = count_of(argv[3]), nz = count_of(argv[4]);
    int count = times(times(nx, ny), nz);
    float *in = random_floats(count, 1), *out = poisoned(count, sizeof *out);

#pragma hicuda global alloc in[0:count-1] out[0:count-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(sweep(nx, ny, nz, in, out));
#pragma hicuda global copyout out[0:count-1]

    check(nx, ny, nz, in, out);
    return passed();
}
