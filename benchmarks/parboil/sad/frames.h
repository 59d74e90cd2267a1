// What sad's variants share: the frames, the layout of the results and the files.
#ifndef FRAMES_H
#define FRAMES_H

#include <stdint.h>
#include <stdlib.h>

#include "parboil.h"

#define SIDE 16  // of a macroblock
#define RANGE 16 // of the search, in each direction
#define SPAN (2 * RANGE + 1)
#define OFFSETS (SPAN * SPAN)
#define WINDOW (SIDE + 2 * RANGE)

// A block's results are stored in SHIFTS runs, which take turns at the rows of offsets. Padding aligns them.
#ifndef SHIFTS
#define SHIFTS 1
#define RUN 1104
#endif
#define PADDED_OFFSETS (SHIFTS * RUN)

// Where each cut's blocks start among those of a macroblock. The names are height x width.
enum { CUT_16X16 = 0, CUT_8X16 = 1, CUT_16X8 = 3, CUT_8X8 = 5, CUT_4X8 = 9, CUT_8X4 = 17, CUT_4X4 = 25 };
#define BLOCKS 41

typedef uint16_t macroblock_sads[BLOCKS][PADDED_OFFSETS];

struct frames {
    int width, height;
    uint8_t *reference, *current;
    const char *output;
};

static uint8_t *read_frame(const char *path, uint16_t size[2])
{
    struct file in = open_input(path);
    read_binary(in, size, 2, sizeof *size);
    if (size[0] % SIDE || size[1] % SIDE || size[0] < SIDE || size[1] < 2 * SIDE)
        fail("%s is %d x %d: its sides must be multiples of 16, from 16 x 32 up", path, size[0], size[1]);
    int count = element_count(size[0], size[1]);
    uint16_t *values = (uint16_t *)allocate(count, sizeof *values);
    read_binary(in, values, count, sizeof *values);
    close_binary_input(in);

    uint8_t *pixels = (uint8_t *)allocate(count, sizeof *pixels);
    for (int i = 0; i < count; i++) {
        if (values[i] > 255) fail("%s: pixel %d is %d, but the limit is 255", path, i, values[i]);
        pixels[i] = (uint8_t)values[i];
    }
    free(values);
    return pixels;
}

static struct frames read_frames(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv, "-i REFERENCE,CURRENT -o OUT");
    if (args.input_count != 2 || args.parameter_count != 0) fail_with_usage();
    uint16_t size[2], other[2];
    uint8_t *reference = read_frame(args.inputs[0], size);
    uint8_t *current = read_frame(args.inputs[1], other);
    if (size[0] != other[0] || size[1] != other[1])
        fail("%s is %d x %d, but %s is %d x %d", args.inputs[0], size[0], size[1], args.inputs[1], other[0],
             other[1]);
    struct frames frames = {size[0], size[1], reference, current, args.output};
    return frames;
}

static void write_block(struct file out, const uint16_t *results)
{
    for (int v = 0; v < SPAN; v++)
        fwrite(results + v % SHIFTS * RUN + v / SHIFTS * SPAN, sizeof *results, SPAN, out.stream);
}

// The file holds only six rows of macroblocks.
static void write_sads(struct frames frames, macroblock_sads *sads)
{
    int columns = frames.width / SIDE, rows = frames.height / SIDE;
    int written[6] = {0, 1, rows / 2 - 1, rows / 2, rows - 2, rows - 1};
    uint32_t header[2] = {6u * columns, 0};
    struct file out = open_output(frames.output);
    fwrite(header, sizeof *header, 2, out.stream);
    for (int i = 0; i < 6; i++)
        for (int column = 0; column < columns; column++)
            for (int block = 0; block < BLOCKS; block++)
                write_block(out, sads[written[i] * columns + column][block]);
    close_output(out);
}

#endif
