// Arrays of small whole numbers, so that sums are exact in any type, and a checksum that sees every element.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Elements on either side of each array, which must keep their values.
#define MARGIN 32
#define COUNT(list) ((int)(sizeof list / sizeof *list))

#define ARRAY(type, name, count, seed)                                                     \
    const long name##_length = (count) + 2 * MARGIN;                                       \
    type *name##_block = malloc(name##_length * sizeof(type)), *name = name##_block + MARGIN; \
    for (long at = 0; at < name##_length; at++) name##_block[at] = (at * at % 251 + at * seed) % 13

#define SHOW(name)                                                                         \
    do {                                                                                   \
        double sum = 0;                                                                    \
        for (long at = 0; at < name##_length; at++) sum += (at % 97 + 1.0) * name##_block[at]; \
        printf("%s %s %.3f\n", __func__, #name, sum);                                      \
    } while (0)
