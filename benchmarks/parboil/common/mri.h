// The files of mri-q and mri-fhd.
#include <stdint.h>
#include <stdlib.h>

#include "parboil.h"

#define TWO_PI 6.2831853071795865f

struct points {
    float *x, *y, *z;
};

struct complexes {
    float *real, *imaginary;
};

struct scan {
    int32_t samples, voxels;
    struct points k, voxel;
    struct complexes phi, d; // only mri-fhd has d
};

static struct points read_points(struct file in, int count)
{
    struct points p;
    p.x = read_binary_floats(in, count);
    p.y = read_binary_floats(in, count);
    p.z = read_binary_floats(in, count);
    return p;
}

static struct complexes read_complexes(struct file in, int count)
{
    struct complexes c;
    c.real = read_binary_floats(in, count);
    c.imaginary = read_binary_floats(in, count);
    return c;
}

static struct scan read_scan(struct arguments args, int has_d)
{
    if (args.input_count != 1 || args.parameter_count > 1) fail_with_usage();
    struct scan s = {0};
    struct file in = open_input(args.inputs[0]);
    read_binary(in, &s.samples, 1, sizeof s.samples);
    read_binary(in, &s.voxels, 1, sizeof s.voxels);
    if (s.samples < 1 || s.voxels < 1)
        fail("%s: there cannot be %d samples and %d voxels", in.path, s.samples, s.voxels);
    s.k = read_points(in, s.samples);
    s.voxel = read_points(in, s.voxels);
    s.phi = read_complexes(in, s.samples);
    if (has_d) s.d = read_complexes(in, s.samples);
    close_binary_input(in);
    if (args.parameter_count == 1) {
        int limit = parse_int(args.parameters[0], "SAMPLES", 1);
        if (limit < s.samples) s.samples = limit;
    }
    return s;
}

// Runs the whole program, given the function that computes one complex value for each voxel.
static int run(int argc, char **argv, int has_d, void compute(struct scan s, float *real, float *imaginary))
{
    struct arguments args = parse_arguments(argc, argv, "-i IN -o OUT [-- SAMPLES]");
    struct scan s = read_scan(args, has_d);
    float *real = allocate(s.voxels, sizeof *real), *imaginary = allocate(s.voxels, sizeof *imaginary);

    compute(s, real, imaginary);

    struct file out = open_output(args.output);
    fwrite(&s.voxels, sizeof s.voxels, 1, out.stream);
    fwrite(real, sizeof *real, s.voxels, out.stream);
    fwrite(imaginary, sizeof *imaginary, s.voxels, out.stream);
    close_output(out);
    float *arrays[] = {s.k.x,      s.k.y,           s.k.z,    s.voxel.x,     s.voxel.y, s.voxel.z,
                       s.phi.real, s.phi.imaginary, s.d.real, s.d.imaginary, real,      imaginary};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) free(arrays[i]);
    return 0;
}
