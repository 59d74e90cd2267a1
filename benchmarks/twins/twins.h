// Arguments, inputs and result checks, shared by each annotated program and its hand-written twin.
#ifndef TWINS_H
#define TWINS_H

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SAMPLES 1000
#define NEIGHBOUR_WEIGHT (1.0f / 36)
#define CENTRE_WEIGHT (1.0f / 6)

static inline int ceil_div(int a, int b) { return (a + b - 1) / b; }

static inline void require(int condition, const char *message)
{
    if (condition) return;
    fprintf(stderr, "%s\n", message);
    exit(2);
}

static inline int parse_count(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);
    require(*end == 0 && value > 0 && value <= INT_MAX, "error: arguments must be positive whole numbers");
    return (int)value;
}

static inline int element_count(int nx, int ny, int nz)
{
    require((double)nx * ny * nz <= INT_MAX, "error: too many elements for int indices");
    return nx * ny * nz;
}

static inline float *new_floats(int count)
{
    float *values = (float *)calloc(count, sizeof *values);
    require(values != NULL, "error: out of memory");
    return values;
}

// The top 24 bits of a linear congruential generator, whose low bits are poor.
static inline int next_random(uint32_t *state)
{
    *state = *state * 1664525u + 1013904223u;
    return (int)(*state >> 8);
}

// Values lie between 0.5 and 1.5, so a term that is dropped or misplaced changes the result.
static inline void fill_random(float *values, int count, uint32_t seed)
{
    for (int i = 0; i < count; i++) values[i] = 0.5f + next_random(&seed) * (1.0f / (1 << 24));
}

// A coordinate below n. The first eight samples are the corners, where edge handling goes wrong.
static inline int sample_coordinate(int sample, int axis, int n, uint32_t *state)
{
    if (sample < 8) return (sample >> axis & 1) * (n - 1);
    return (int)((long long)next_random(state) * n >> 24);
}

static inline int close_to(double expected, float actual, double tolerance, int index)
{
    if (fabs(actual - expected) <= tolerance) return 1;
    fprintf(stderr, "WRONG: element %d is %.9g, not %.9g\n", index, actual, expected);
    return 0;
}

static inline int product_is_right(int n, const float *a, const float *b, const float *c)
{
    uint32_t state = 7;
    for (int sample = 0; sample < SAMPLES; sample++) {
        int i = sample_coordinate(sample, 0, n, &state);
        int j = sample_coordinate(sample, 1, n, &state);
        double sum = 0;
        for (int k = 0; k < n; k++) sum += (double)a[i * n + k] * b[k * n + j];
        // Rounding errors add up like a random walk.
        if (!close_to(sum, c[i * n + j], 4 * sqrt((double)n) * FLT_EPSILON * sum, i * n + j)) return 0;
    }
    return 1;
}

static inline int sweep_is_right(int nx, int ny, int nz, const float *in, const float *out)
{
    uint32_t state = 7;
    int plane = nx * ny;
    for (int sample = 0; sample < SAMPLES; sample++) {
        int x = 1 + sample_coordinate(sample, 0, nx - 2, &state);
        int y = 1 + sample_coordinate(sample, 1, ny - 2, &state);
        int z = 1 + sample_coordinate(sample, 2, nz - 2, &state);
        int i = z * plane + y * nx + x;
        double sum = (double)in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane];
        if (!close_to(sum / 36 - in[i] / 6.0, out[i], 4 * FLT_EPSILON, i)) return 0;
    }
    return 1;
}

#endif
