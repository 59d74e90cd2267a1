// Parboil's mri-gridding: spread scattered complex samples over a grid with a Kaiser-Bessel kernel.
//
// A sample's position is rounded to a grid point first, so all the samples of one point spread alike.
// They are therefore summed where they fall, and the sums are convolved with the kernel.
#include <stdint.h>

#include "files.h"

// The samples that fall on one point. The alignment lets one load fetch it.
struct cell {
    _Alignas(16) float real;
    float imaginary;
    int count;
};

// The grid with a margin as wide as the kernel reaches, so that the convolution needs no tests.
struct frame {
    int margin, nx, ny, nz;
};

// A point of the kernel.
struct tap {
    int offset, square; // from its centre: in cells of the frame, and as a squared distance
};

static struct frame frame_of(struct scan s)
{
    int m = (int)ceilf(s.width / 2) - 1;
    element_count(element_count(s.x.points + 2LL * m, s.y.points + 2LL * m), s.z.points + 2LL * m);
    return (struct frame){m, s.x.points + 2 * m, s.y.points + 2 * m, s.z.points + 2 * m};
}

static int cell_at(struct frame f, int x, int y, int z)
{
    return ((z + f.margin) * f.ny + y + f.margin) * f.nx + x + f.margin;
}

// Returns their number.
static int list_taps(struct scan s, struct frame f, struct tap *taps)
{
    int count = 0;
    for (int z = -f.margin; z <= f.margin; z++)
        for (int y = -f.margin; y <= f.margin; y++)
            for (int x = -f.margin; x <= f.margin; x++) {
                struct tap tap = {(z * f.ny + y) * f.nx + x, x * x + y * y + z * z};
                if (4 * tap.square < s.width * s.width) taps[count++] = tap;
            }
    return count;
}

// I0 by its power series, given the square of its argument.
static double bessel(double square)
{
    double sum = 1, term = 1;
    for (int n = 1; term > 1e-10 * sum; n++) sum += term *= square / (4 * n * n);
    return sum;
}

// Whether a coordinate falls within the frame, and on which point.
static int locate(float k, struct axis a, int margin, int *point)
{
    float place = floorf((a.points - 1) / 2.0f * (1 + k * a.acquired / (a.reconstructed * a.kmax)));
    if (!(place >= -margin && place < a.points + margin)) return 0;
    *point = (int)place;
    return 1;
}

// Or -1 if the sample adds nothing to the grid.
static int cell_of(struct scan s, struct frame f, struct sample p)
{
    int x, y, z;
    if ((p.real == 0 && p.imaginary == 0) || p.weight == 0) return -1;
    if (!locate(p.kx, s.x, f.margin, &x) || !locate(p.ky, s.y, f.margin, &y) ||
        !locate(p.kz, s.z, f.margin, &z))
        return -1;
    return cell_at(f, x, y, z);
}

static void spread(struct scan s, struct frame f, const struct sample *samples, int tap_count,
                   const struct tap *taps, float *real, float *imaginary, int32_t *density)
{
    int nx = s.x.points, ny = s.y.points, nz = s.z.points, cell_count = f.nx * f.ny * f.nz;
    double beta = beta_of(s);
    struct cell *cells = allocate(cell_count, sizeof *cells);
    float *weights = allocate(tap_count, sizeof *weights);

#pragma hicuda shape samples[s.sample_count] taps[tap_count] weights[tap_count] cells[cell_count]
#pragma hicuda shape real[nx*ny*nz] imaginary[nx*ny*nz] density[nx*ny*nz]
#pragma hicuda global alloc samples[*] taps[*] copyin
#pragma hicuda global alloc weights[*] cells[*] real[*] imaginary[*] density[*]
#pragma hicuda kernel sum_samples
#pragma hicuda loop_partition
    for (int c = 0; c < cell_count; c++) cells[c] = (struct cell){0, 0, 0};
#pragma hicuda loop_partition
    for (int n = 0; n < s.sample_count; n++) {
        struct sample p = samples[n];
        int c = cell_of(s, f, p);
        if (c < 0) continue;
#pragma hicuda atomic
        cells[c].real += p.real * p.weight;
#pragma hicuda atomic
        cells[c].imaginary += p.imaginary * p.weight;
#pragma hicuda atomic
        cells[c].count++;
    }
#pragma hicuda kernel_end

#pragma hicuda kernel convolve
#pragma hicuda loop_partition
    for (int t = 0; t < tap_count; t++)
        weights[t] = (float)bessel(beta * beta * (1 - 4.0 * taps[t].square / s.width / s.width));
#pragma hicuda loop_partition
    for (int z = 0; z < nz; z++)
#pragma hicuda loop_partition
        for (int y = 0; y < ny; y++)
#pragma hicuda loop_partition
            for (int x = 0; x < nx; x++) {
                const struct cell *centre = cells + cell_at(f, x, y, z);
                struct cell sum = {0, 0, 0};
                for (int t = 0; t < tap_count; t++) {
                    struct cell near = centre[taps[t].offset];
                    sum.real += weights[t] * near.real;
                    sum.imaginary += weights[t] * near.imaginary;
                    sum.count += near.count;
                }
                int point = (z * ny + y) * nx + x;
                real[point] = sum.real;
                imaginary[point] = sum.imaginary;
                density[point] = sum.count;
            }
#pragma hicuda kernel_end
#pragma hicuda global copyout real[*] imaginary[*] density[*]
#pragma hicuda global free samples taps weights cells real imaginary density
    free(weights);
    free(cells);
}

// Parboil's own test, whose verdict is the output: the host counts again, one sample at a time.
static int densities_agree(struct scan s, struct frame f, const struct sample *samples, int tap_count,
                           const struct tap *taps, const int32_t *density)
{
    // Taps that leave the frame land in its margin, or in this room at either end.
    size_t room = cell_at(f, 0, 0, 0);
    int32_t *memory = allocate(f.nx * f.ny * f.nz + 2 * room, sizeof *memory), *counts = memory + room;
    for (int n = 0; n < s.sample_count; n++) {
        long c = cell_of(s, f, samples[n]);
        for (int t = 0; c >= 0 && t < tap_count; t++) counts[c + taps[t].offset]++;
    }
    int agree = 1;
    for (int z = 0; z < s.z.points; z++)
        for (int y = 0; y < s.y.points; y++, density += s.x.points)
            agree &= memcmp(density, counts + cell_at(f, 0, y, z), s.x.points * sizeof *density) == 0;
    free(memory);
    return agree;
}

int main(int argc, char **argv)
{
    // Parboil's two parameters steer its own method. `grids` adds the results to the output.
    struct arguments args = parse_arguments(argc, argv, "-i NAME -o OUT [-- CAP 0 [grids]]");
    int with_grids = args.parameter_count == 3 && strcmp(args.parameters[2], "grids") == 0;
    if (args.input_count != 1 || args.parameter_count - with_grids > 2) fail_with_usage();
    for (int n = 0; n < args.parameter_count - with_grids; n++)
        parse_int(args.parameters[n], "a parameter", 0);
    struct scan s = read_scan(args.inputs[0]);
    struct sample *samples = read_samples(args.inputs[0], s.sample_count);

    struct frame f = frame_of(s);
    int side = 2 * f.margin + 1, points = s.x.points * s.y.points * s.z.points;
    struct tap *taps = allocate(side * side * side, sizeof *taps);
    int tap_count = list_taps(s, f, taps);
    float *real = allocate(points, sizeof *real), *imaginary = allocate(points, sizeof *imaginary);
    int32_t *density = allocate(points, sizeof *density);
    spread(s, f, samples, tap_count, taps, real, imaginary, density);
    int32_t verdict = densities_agree(s, f, samples, tap_count, taps, density);

    struct file out = open_output(args.output);
    fwrite(&verdict, sizeof verdict, 1, out.stream);
    if (with_grids) {
        fwrite(real, sizeof *real, points, out.stream);
        fwrite(imaginary, sizeof *imaginary, points, out.stream);
        fwrite(density, sizeof *density, points, out.stream);
    }
    close_output(out);
    void *arrays[] = {samples, taps, real, imaginary, density};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    return 0;
}
