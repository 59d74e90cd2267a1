// One sweep of a 7-point stencil over the interior of a grid.
#include "../common/bench.h"

static void sweep(int nx, int ny, int nz, float c0, float c1, const float *in, float *out)
{
#pragma acc parallel loop collapse(3) present(in[:nx*ny*nz], out[:nx*ny*nz])
#pragma hicuda kernel stencil
#pragma hicuda loop_partition
    for (int z = 1; z < nz - 1; z++)
#pragma hicuda loop_partition
        for (int y = 1; y < ny - 1; y++)
#pragma hicuda loop_partition
            for (int x = 1; x < nx - 1; x++) {
                int i = (z * ny + y) * nx + x;
                float around =
                    in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - nx * ny] + in[i + nx * ny];
                out[i] = c1 * around - c0 * in[i];
            }
#pragma hicuda kernel_end
}

static void check(int nx, int ny, int nz, double c0, double c1, const float *in, const float *out)
{
    int plane = nx * ny, i = 0;
    for (int z = 0; z < nz; z++)
        for (int y = 0; y < ny; y++)
            for (int x = 0; x < nx; x++, i++) {
                if (x == 0 || x == nx - 1 || y == 0 || y == ny - 1 || z == 0 || z == nz - 1) {
                    expect_untouched(out, i);
                    continue;
                }
                double around =
                    (double)in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane];
                expect_near(i, out[i], c1 * around - c0 * in[i], SUM_TOLERANCE * (6 * c1 + c0));
            }
}

int main(int argc, char **argv)
{
    require(argc == 5, "usage: stencil LAUNCHES NX NY NZ");
    int launches = count_of(argv[1]), nx = count_of(argv[2]), ny = count_of(argv[3]), nz = count_of(argv[4]);
    int count = times(times(nx, ny), nz);
    float c0 = 1.0f / 6, c1 = 1.0f / 36;
    float *in = random_floats(count, 1), *out = poisoned(count, sizeof *out);

#pragma acc data copyin(in[:count]) copy(out[:count])
#pragma hicuda global alloc in[0:count-1] out[0:count-1] copyin
    for (int launch = 0; launch < launches; launch++) TIMED(sweep(nx, ny, nz, c0, c1, in, out));
#pragma hicuda global copyout out[0:count-1]

    check(nx, ny, nz, c0, c1, in, out);
    return passed();
}
