// mri-gridding's input: a text file of parameters, and the samples in a binary file beside it.
#ifndef GRIDDING_FILES_H
#define GRIDDING_FILES_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

#define WIDEST 32 // kernel, in grid points
#define PI 3.14159265358979323846

struct axis {
    float kmax;
    int acquired, reconstructed, points;
};

struct scan {
    int sample_count;
    struct axis x, y, z;
    float oversampling, width;
};

struct sample {
    float real, imaginary, kx, ky, kz, weight;
};

// The shape parameter of the Kaiser-Bessel kernel.
static double beta_of(struct scan s)
{
    double root = 2.0 * s.width * (s.oversampling - 0.5) / s.oversampling;
    return PI * sqrt(root * root - 0.8);
}

static struct file after_key(struct file in, const char *key)
{
    char found[64], equals;
    if (fscanf(in.stream, " %63[^= ] %c", found, &equals) != 2 || equals != '=' || strcmp(found, key) != 0)
        fail("%s: expected '%s='", in.path, key);
    return in;
}

static int read_size(struct file in)
{
    int size = read_text_int(in);
    if (size < 1) fail("%s: a size cannot be %d", in.path, size);
    return size;
}

static float read_positive(struct file in)
{
    float value = read_text_float(in);
    if (!(value > 0 && isfinite(value))) fail("%s: expected a positive number, not %g", in.path, value);
    return value;
}

static struct scan read_scan(const char *path)
{
    struct file in = open_input(path);
    struct scan s;
    struct axis *axes[] = {&s.x, &s.y, &s.z};
    // The misspelling is Parboil's.
    s.sample_count = read_size(after_key(in, "aquisition.numsamples"));
    after_key(in, "aquisition.kmax");
    for (int n = 0; n < 3; n++) axes[n]->kmax = read_positive(in);
    after_key(in, "aquisition.matrixSize");
    for (int n = 0; n < 3; n++) axes[n]->acquired = read_size(in);
    after_key(in, "reconstruction.matrixSize");
    for (int n = 0; n < 3; n++) axes[n]->reconstructed = read_size(in);
    after_key(in, "gridding.matrixSize");
    for (int n = 0; n < 3; n++) axes[n]->points = read_size(in);
    s.oversampling = read_positive(after_key(in, "gridding.oversampling"));
    s.width = read_positive(after_key(in, "kernel.width"));
    read_text_int(after_key(in, "kernel.useLUT"));
    close_text_input(in);
    // The kernel's peak is about exp(beta), and sums of it must fit a float.
    if (s.width > WIDEST || !(beta_of(s) < 70))
        fail("%s: no kernel has width %g at oversampling %g", path, s.width, s.oversampling);
    return s;
}

static struct sample *read_samples(const char *scan_path, int count)
{
    char *path = allocate(strlen(scan_path) + sizeof ".data", 1);
    struct file in = open_input(strcat(strcpy(path, scan_path), ".data"));
    struct sample *samples = allocate(count, sizeof *samples);
    read_binary(in, samples, count, sizeof *samples);
    close_binary_input(in);
    free(path);
    return samples;
}

#endif
