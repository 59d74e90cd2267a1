// Arguments, seeded inputs, checks and timing, shared by the C programs and their CUDA references.
#ifndef BENCH_H
#define BENCH_H

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Arguments and arrays

static inline void require(int condition, const char *message)
{
    if (condition) return;
    fprintf(stderr, "%s\n", message);
    exit(2);
}

static inline int count_of(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);
    require(*end == 0 && value > 0 && value <= INT_MAX, "error: arguments must be positive whole numbers");
    return (int)value;
}

static inline int times(int a, int b)
{
    require((double)a * b <= INT_MAX, "error: too many elements for int indices");
    return a * b;
}

static inline void *allocate(int count, size_t size)
{
    void *block = malloc(count * size);
    require(block != NULL, "error: out of memory");
    return block;
}

static inline void *zeros(int count, size_t size) { return memset(allocate(count, size), 0, count * size); }

// Every bit is set, which is a NaN or -1, so an element that no one wrote cannot pass for a result.
static inline void *poisoned(int count, size_t size)
{
    return memset(allocate(count, size), 0xff, count * size);
}

// Inputs are a hash of the index, so a check can recompute any one of them.

static inline uint32_t random_bits(uint32_t seed, uint32_t index)
{
    uint32_t bits = index + seed * 0x9e3779b9u;
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
}

// From -1 up to 1.
static inline float random_float(uint32_t seed, uint32_t index)
{
    return ((int)(random_bits(seed, index) >> 8) - (1 << 23)) * (1.0f / (1 << 23));
}

static inline float *random_floats(int count, uint32_t seed)
{
    float *values = (float *)allocate(count, sizeof *values);
    for (int i = 0; i < count; i++) values[i] = random_float(seed, i);
    return values;
}

// Checks. The first wrong element ends the program.

// How far a float sum of terms with random signs may be off, as a share of the sum of their magnitudes.
#define SUM_TOLERANCE (8 * FLT_EPSILON)
#define SAMPLES 4096

// A coordinate below n on axis 0 or 1. Samples start with the corners, and a quarter of them lie on edges.
static inline int sampled(int sample, int axis, int n)
{
    if (sample < 4) return (sample >> axis & 1) * (n - 1);
    if (sample % 8 == axis) return (sample / 8 % 2) * (n - 1);
    return random_bits(100 + axis, sample) % n;
}

// By its bits, since -ffast-math lets the compiler assume that no NaN exists.
static inline int is_finite(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 52 & 0x7ff) != 0x7ff;
}

static inline void expect_near(int index, double actual, double expected, double tolerance)
{
    if (is_finite(actual) && fabs(actual - expected) <= tolerance) return;
    fprintf(stderr, "WRONG: element %d is %.17g, not %.17g\n", index, actual, expected);
    exit(1);
}

static inline int is_poison(const void *array, int index, size_t size)
{
    return !memcmp((const char *)array + index * size, "\xff\xff\xff\xff\xff\xff\xff\xff", size);
}

static inline void expect_all_written(const void *array, int count, size_t size)
{
    for (int i = 0; i < count; i++) {
        if (!is_poison(array, i, size)) continue;
        fprintf(stderr, "WRONG: element %d was never written\n", i);
        exit(1);
    }
}

static inline void expect_untouched(const float *array, int index)
{
    if (is_poison(array, index, sizeof *array)) return;
    fprintf(stderr, "WRONG: element %d should not have been written\n", index);
    exit(1);
}

// Timing. A program that hicupy built is timed by its profile instead, which uses the device's clock.

#define MAX_LAUNCHES 1000
static double launch_ms[MAX_LAUNCHES];
static int launches_timed;

static inline void record_launch(double ms)
{
    if (launches_timed < MAX_LAUNCHES) launch_ms[launches_timed++] = ms;
}

static inline double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#define TIMED(statement)                                                                                     \
    do {                                                                                                     \
        double started = now_ms();                                                                           \
        statement;                                                                                           \
        record_launch(now_ms() - started);                                                                   \
    } while (0)

static inline int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Ends a run whose checks have passed. The time goes to stderr, so that standard output never varies.
static inline int passed(void)
{
    qsort(launch_ms, launches_timed, sizeof *launch_ms, compare_times);
    fprintf(stderr, "kernel_ms: %.6f\n", launch_ms[(launches_timed - 1) / 2]);
    puts("correct");
    return 0;
}

#endif
