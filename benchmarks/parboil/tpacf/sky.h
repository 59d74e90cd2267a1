// What tpacf's variants share: the points, the bins and the files.
#ifndef SKY_H
#define SKY_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "parboil.h"

#define BINS 20
// Slot k + 1 is bin k. Slot 0 and the slots past BINS take the pairs that are dropped.
// A power of two gives every binary search the same steps.
#define SLOTS 32
#define RADIANS_PER_DEGREE (3.14159265358979323846 / 180)

enum { DD, DR, RR, KINDS };

// A unit vector, padded so that one load fetches it.
struct __attribute__((aligned(16))) point {
    float x, y, z;
};

// The observed set comes first, then the random ones.
struct sky {
    int random_sets, set_size;
    struct point *points;
    const char *output;
};

// Falling cosines. No dot product is below the padding.
static void make_edges(float edges[SLOTS])
{
    for (int k = 0; k < SLOTS; k++)
        edges[k] = k <= BINS ? (float)cos(pow(10, k / 5.0) / 60 * RADIANS_PER_DEGREE) : -2;
}

static double read_angle(struct file in)
{
    float degrees = read_text_float(in);
    if (!isfinite(degrees)) fail("%s holds an angle that is not finite", in.path);
    return (float)(degrees * RADIANS_PER_DEGREE);
}

// Takes the first `count` points, as Parboil does.
static void read_set(const char *path, struct point *set, int count)
{
    struct file in = open_input(path);
    for (int i = 0; i < count; i++) {
        double ascension = read_angle(in);
        double declination = read_angle(in);
        float radius = (float)cos(declination);
        set[i].x = (float)(cos(ascension) * radius);
        set[i].y = (float)(sin(ascension) * radius);
        set[i].z = (float)sin(declination);
    }
    fclose(in.stream);
}

static struct sky read_sky(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i OBSERVED,RANDOM... -o OUT -- -n SETS -p POINTS");
    struct sky sky = {0, 0, NULL, args.output};
    if (args.parameter_count != 4) fail_with_usage();
    for (int i = 0; i < 4; i += 2) {
        const char *option = args.parameters[i], *value = args.parameters[i + 1];
        if (strcmp(option, "-n") == 0) sky.random_sets = parse_int(value, "SETS", 1);
        if (strcmp(option, "-p") == 0) sky.set_size = parse_int(value, "POINTS", 1);
    }
    if (!sky.random_sets || !sky.set_size) fail_with_usage();
    if (args.input_count - 1 != sky.random_sets)
        fail("-n %d needs %lld input files, not %d", sky.random_sets, sky.random_sets + 1LL,
             args.input_count);

    int count = element_count(args.input_count, sky.set_size);
    sky.points = (struct point *)allocate(count, sizeof *sky.points);
    for (int set = 0; set < args.input_count; set++)
        read_set(args.inputs[set], sky.points + set * sky.set_size, sky.set_size);
    return sky;
}

// The format has signed 32-bit counts, which wrap at the large size.
static void write_counts(const char *path, uint32_t counts[KINDS][SLOTS])
{
    struct file out = open_output(path);
    for (int slot = 1; slot <= BINS; slot++)
        for (int kind = 0; kind < KINDS; kind++) fprintf(out.stream, "%d\n", (int)counts[kind][slot]);
    close_output(out);
}

#endif
