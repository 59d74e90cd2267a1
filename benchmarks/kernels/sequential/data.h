// Inputs and summaries for the sequential programs. Both are recurrences, so they stay on the host.
#ifndef DATA_H
#define DATA_H

#include <stdio.h>
#include <stdlib.h>

static int size_of(int argc, char **argv, int position, int otherwise)
{
    int size = position < argc ? atoi(argv[position]) : otherwise;
    if (size > 0) return size;
    fprintf(stderr, "%s: sizes must be positive whole numbers\n", argv[0]);
    exit(2);
}

// `count` numbers from 0 up to `scale`.
static void *random_numbers(long count, double scale)
{
    static unsigned state = 1;
    double *numbers = malloc(count * sizeof *numbers);
    if (!numbers) perror("malloc"), exit(2);
    for (long i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        numbers[i] = (state >> 8) * (scale / (1 << 24));
    }
    return numbers;
}

// A mean in which each number has its own weight, so that it depends on where they stand.
static void summarise(const char *name, const void *array, long count)
{
    const double *numbers = array;
    unsigned state = 1;
    double sum = 0;
    for (long i = 0; i < count; i++) {
        state = state * 1664525u + 1013904223u;
        sum += (numbers[i] < 0 ? -numbers[i] : numbers[i]) * (1 + (state >> 28));
    }
    printf("%s %.7g\n", name, sum / count);
}

#endif
